"""Reading a COCO panoptic folder: `images/`, `panoptic/` and `panoptic.json`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from spino_ros.core.drawing import distinct_color
from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Frame, Sample
from spino_ros.core.labels import Category, LabelSpace
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.data.datasets.coco import FORMAT, FORMAT_KEY, Index, require_unique
from spino_ros.data.images import read_image
from spino_ros.system.documents import check_document, check_format, read_document
from spino_ros.system.files import digest

INDEX, CONFIDENCE = "panoptic.json", "confidence"
REMEDY = "export the labels again as COCO panoptic"


class Dataset(Sequence[Sample]):
    """Labelled frames, read from the disk one at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder, index = folder, folder / INDEX
        if not index.is_file():
            raise SpinoError(f"{folder} has no {INDEX}: give a COCO panoptic folder.")
        match document := read_document(index, REMEDY):
            case {"info": dict(info)}:
                check_format(index, info.get(FORMAT_KEY), FORMAT)
        coco = check_document(document, Index, index, REMEDY)
        if not coco.annotations:
            raise SpinoError(f"{index} has no annotations: label at least one frame.")
        require_unique(index, "image", (image.id for image in coco.images))
        self.labels = LabelSpace(
            tuple(
                Category(c.name, bool(c.isthing), c.color or distinct_color(c.id), c.id)
                for c in coco.categories
            )
        )
        self._label_of = {category.id: label for label, category in enumerate(coco.categories)}
        self._annotations = coco.annotations
        images = {image.id: image.file_name for image in coco.images}
        for annotation in coco.annotations:
            if annotation.image_id not in images:
                raise SpinoError(f"{index} lists no image for {annotation.file_name}: {REMEDY}.")
            if unknown := {s.category_id for s in annotation.segments_info} - set(self._label_of):
                raise SpinoError(f"{index} uses category {min(unknown)} but lacks it: {REMEDY}.")
        files = [images[annotation.image_id] for annotation in coco.annotations]
        self.names = [Path(file).with_suffix("").as_posix() for file in files]
        self._images = [folder / "images" / file for file in files]
        self._maps = [folder / "panoptic" / a.file_name for a in coco.annotations]

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Sample]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Sample:  # type: ignore[override]
        path = self._images[index]
        frame = Frame(read_image(path), self.names[index], path=path)
        panoptic = self.panoptic(index)
        if frame.size != panoptic.size:
            raise SpinoError(
                f"{self._maps[index]} is {panoptic.size[1]}x{panoptic.size[0]} but {path.name} is "
                f"{frame.size[1]}x{frame.size[0]}: export the labels at the image's size."
            )
        return Sample(frame, panoptic)

    def panoptic(self, index: int) -> Panoptic:
        """A frame's labels, without reading its image."""
        path, listed = self._maps[index], self._annotations[index].segments_info
        red, green, blue = read_image(path).astype(np.int32).transpose(2, 0, 1)
        stored = red | green << 8 | blue << 16
        table = np.full(max([stored.max(), *(info.id for info in listed)]) + 1, -1, np.int32)
        table[0] = 0
        table[[info.id for info in listed]] = np.arange(1, len(listed) + 1)
        ids = table.take(stored)
        if ids.min() < 0:
            unlisted = stored[ids < 0][0]
            raise SpinoError(f"{path} has a segment {unlisted} that {INDEX} lacks: {REMEDY}.")
        segments, things = [], 0
        for info in listed:
            label = self._label_of[info.category_id]
            things += (is_thing := self.labels[label].is_thing)
            segments.append(Segment(label, things * is_thing, info.score, bool(info.iscrowd)))
        file = self.folder / CONFIDENCE / self._annotations[index].file_name
        confidence = read_image(file)[..., 0].copy() if file.exists() else None
        return Panoptic(ids, tuple(segments), (ids.shape[0], ids.shape[1]), confidence)

    def drawn(self) -> list[Category]:
        """The classes that some frame shows."""
        used = {info.category_id for frame in self._annotations for info in frame.segments_info}
        return [category for category in self.labels.classes if category.id in used]

    def fingerprint(self) -> str:
        """Reads every frame, so a fault in the last one shows before any long work."""
        for _ in self:
            pass
        return digest(self.folder / INDEX, *self._images, *self._maps)
