"""The extra labels that `street` learns from: COCO's photos, in KITTI's classes.

    python benchmarks/street_extras.py EVERYDAY_TRAIN OUTPUT

Photos stand side by side in threes, which is about the shape of a car's camera.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from spino_ros.core.drawing import distinct_color
from spino_ros.core.frame import Frame, Sample
from spino_ros.core.labels import Category, LabelSpace
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.core.resize import resize_image, resize_map
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.datasets.writer import DatasetWriter

RENAMED = {"bicycle": "two-wheeler", "motorcycle": "two-wheeler", "bus": "truck"}
THINGS = "person", "rider", "car", "truck", "two-wheeler", "other thing"
LABELS = LabelSpace(
    tuple(
        Category(name, name in THINGS, distinct_color(number), number)
        for number, name in enumerate((*THINGS, "background"), 1)
    )
)
HEIGHT, ROW = 480, 3
VEHICLE_USES, PERSON_USES = 4, 1  # of a photo that shows one
OTHER_SHARE = 0.4  # of the photos with neither


def rides(person: np.ndarray, bike: np.ndarray) -> bool:
    """From boxes: the person is over the bike's middle, ends within it, and is about as large."""
    width, height = bike[2:] - bike[:2]
    centred = abs(person[[0, 2]].mean() - bike[[0, 2]].mean()) < 0.3 * width
    seated = bike[1] + 0.2 * height < person[3] < bike[3] + 0.02 * height
    return bool(centred and seated and person[1] < bike[1] and person[3] - person[1] < 2 * height)


def renamed(found: Panoptic, labels: LabelSpace) -> Panoptic:
    names = [RENAMED.get(n, n) for n in (labels[segment.label].name for segment in found.segments)]
    boxes = found.boxes()
    bikes = [box for name, box in zip(names, boxes, strict=True) if name == "two-wheeler"]
    segments = []
    for segment, name, box in zip(found.segments, names, boxes, strict=True):
        name = "rider" if name == "person" and any(rides(box, bike) for bike in bikes) else name
        segments.append(
            replace(segment, label=LABELS.index(name if name in LABELS else THINGS[-1]))
        )
    return replace(found, segments=tuple(segments))


def side_by_side(samples: list[Sample], name: str) -> Sample:
    pictures, maps, segments = [], [], list[Segment]()
    for sample in samples:
        size = HEIGHT, round(HEIGHT * sample.frame.size[1] / sample.frame.size[0])
        pictures.append(resize_image(sample.frame.rgb, size))
        ids = resize_map(sample.panoptic.ids, size)
        maps.append(np.where(ids, ids + len(segments), 0))
        segments += sample.panoptic.segments
    frame = Frame(np.hstack(pictures), name)
    return Sample(frame, Panoptic(np.hstack(maps), tuple(segments), frame.size))


def main(photos: Dataset, output: Path) -> None:
    rng, uses = np.random.default_rng(0), []
    for index in range(len(photos)):
        shown = {s.label for s in renamed(photos.panoptic(index), photos.labels).segments}
        vehicle = shown & {LABELS.index(name) for name in THINGS[1:-1]}
        other = int(rng.random() < OTHER_SHARE)
        uses.append(VEHICLE_USES if vehicle else PERSON_USES if 0 in shown else other)
    order = rng.permutation(np.repeat(range(len(photos)), uses))
    writer = DatasetWriter(output, LABELS)
    for start in range(0, len(order) - ROW + 1, ROW):
        row = [photos[index] for index in order[start : start + ROW]]
        row = [Sample(one.frame, renamed(one.panoptic, photos.labels)) for one in row]
        writer.add(side_by_side(row, str(start // ROW)))
    writer.finish()


if __name__ == "__main__":
    main(Dataset(Path(sys.argv[1])), Path(sys.argv[2]))
