"""Writing a COCO panoptic folder, frame by frame, so that a killed run can go on."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spino_ros.core.frame import Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.data.datasets import coco
from spino_ros.data.datasets.dataset import CONFIDENCE, INDEX
from spino_ros.data.images import write_image
from spino_ros.system.files import atomic, write_file


class DatasetWriter:
    """Keeps a note for each finished frame, and joins the notes into the index at the end."""

    def __init__(self, folder: Path, labels: LabelSpace) -> None:
        self.folder, self.labels = folder, labels
        self._notes = folder / ".unfinished"
        self._names: list[str] = []

    def has(self, name: str) -> bool:
        """Whether an earlier run, or another process, has written this frame."""
        return self._note(name).is_file()

    def add(self, sample: Sample) -> None:
        frame, panoptic = sample.frame, sample.panoptic
        suffix = frame.path.suffix if frame.path else ".jpg"
        image = self.folder / "images" / (frame.name + suffix)
        if frame.path:
            with atomic(image) as draft:
                shutil.copyfile(frame.path, draft)
        else:
            write_image(image, frame.rgb)
        ids = panoptic.id_map()
        channels = np.dstack([ids & 255, ids >> 8 & 255, ids >> 16]).astype(np.uint8)
        write_image(self.folder / "panoptic" / f"{frame.name}.png", channels)

        if panoptic.confidence_map is not None:
            write_image(self.folder / CONFIDENCE / f"{frame.name}.png", panoptic.confidence())

        areas = np.bincount(ids.ravel(), minlength=len(panoptic.segments) + 1)
        boxes = replace(panoptic, ids=ids).boxes().astype(int).tolist()
        segments = [
            coco.Segment(
                id=number,
                category_id=self.labels[segment.label].id,
                iscrowd=int(segment.crowd),
                area=int(areas[number]),
                bbox=[left, top, right - left, bottom - top],
                score=round(segment.score, 4),
            )
            for number, (segment, (left, top, right, bottom)) in enumerate(
                zip(panoptic.segments, boxes, strict=True), 1
            )
            if areas[number]
        ]
        height, width = frame.size
        entries = [
            coco.Image(id=0, file_name=image.name, width=width, height=height),
            coco.Annotation(image_id=0, file_name=f"{frame.name}.png", segments_info=segments),
        ]
        write_file(self._note(frame.name), json.dumps([entry.model_dump() for entry in entries]))
        self._names.append(frame.name)

    def finish(self, names: Sequence[str] = ()) -> None:
        """Lists the frames of `names`, or else those that were added here."""
        notes = [json.loads(self._note(name).read_bytes()) for name in names or self._names]
        index = coco.Index(
            images=[image | {"id": number} for number, (image, _) in enumerate(notes, 1)],
            annotations=[
                listed | {"image_id": number} for number, (_, listed) in enumerate(notes, 1)
            ],
            categories=[
                coco.Category(id=c.id, name=c.name, isthing=int(c.is_thing), color=c.color)
                for c in self.labels.classes
            ],
        )
        write_file(self.folder / INDEX, json.dumps(index.model_dump()))
        shutil.rmtree(self._notes)

    def _note(self, name: str) -> Path:
        return self._notes / f"{name}.json"
