"""What `indoor` learns from: COCO's things, laid over the stuff that a generator finds.

    python benchmarks/indoor_data.py EVERYDAY_TRAIN STUFF_LABELS OUTPUT

It writes OUTPUT/labels, of the photos whose stuff is labelled; OUTPUT/pseudo, of the other indoor
photos; and OUTPUT/extras, of all photos that show one of its things, without stuff.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from spino_ros import Segmenter
from spino_ros.core.drawing import distinct_color
from spino_ros.core.frame import Sample
from spino_ros.core.labels import Category, LabelSpace
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.datasets.writer import DatasetWriter
from spino_ros.recipe import Recipe
from spino_ros.runtime.model import share_folder
from spino_ros.training.fit import fit_generator
from spino_ros.training.plan import Plan

STUFF = "floor", "wall", "ceiling", "door", "window", "other"
THINGS = {
    **{name: name for name in ("person", "chair", "bed", "toilet", "sink", "bottle")},
    **{"couch": "sofa", "dining table": "table", "potted plant": "plant", "refrigerator": "fridge"},
    **dict.fromkeys(("tv", "laptop"), "screen"),
    **dict.fromkeys(("backpack", "handbag", "suitcase"), "bag"),
    **dict.fromkeys(("cat", "dog"), "pet"),
}
INDOORS = {"bed", "couch", "toilet", "sink", "tv", "laptop", "refrigerator", "oven", "microwave"}
INDOORS |= {"keyboard", "remote", "book"}
FURNISHED = {"chair", "dining table"}  # either alone may be outdoors, or a close-up of a meal


def label_space(stuff: tuple[str, ...], things: tuple[str, ...]) -> LabelSpace:
    numbered = enumerate((*stuff, *things), 1)
    return LabelSpace(tuple(Category(n, n in things, distinct_color(i), i) for i, n in numbered))


NAMES = tuple(dict.fromkeys(THINGS.values()))
LABELS, EXTRA_LABELS = label_space(STUFF, NAMES), label_space(("rest",), (*NAMES, "other thing"))


def overlaid(photo: Sample, coco: LabelSpace, stuff: Panoptic, named: LabelSpace) -> Sample:
    """COCO's things of no class here are `other`."""
    segments = [Segment(LABELS.index(name)) for name in STUFF]
    below = stuff.paint([1 + STUFF.index(named[s.label].name) for s in stuff.segments], 0, np.int32)
    above = []
    for segment in photo.panoptic.segments:
        if name := THINGS.get(coco[segment.label].name):
            segments.append(replace(segment, label=LABELS.index(name)))
        above.append(len(segments) if name else len(STUFF) * coco[segment.label].is_thing)
    things = photo.panoptic.paint(above, 0, np.int32)
    ids, confidence = np.where(things, things, below), np.where(things, 255, stuff.confidence())
    return Sample(
        photo.frame, Panoptic(ids, tuple(segments), ids.shape, confidence.astype(np.uint8))
    )


def write_labels(photos: Dataset, stuff: Dataset, output: Path) -> None:
    writer = DatasetWriter(output, LABELS)
    for sample in stuff:
        photo = photos[photos.names.index(sample.frame.name)]
        writer.add(overlaid(photo, photos.labels, sample.panoptic, stuff.labels))
    writer.finish()


def write_pseudo(photos: Dataset, stuff: Dataset, generator: Path, output: Path) -> None:
    writer, segmenter = DatasetWriter(output, LABELS), Segmenter.load(generator)
    for photo in photos:
        shown = {photos.labels[segment.label].name for segment in photo.panoptic.segments}
        if (shown & INDOORS or shown >= FURNISHED) and photo.frame.name not in stuff.names:
            writer.add(overlaid(photo, photos.labels, segmenter(photo.frame.rgb), stuff.labels))
    writer.finish()


def write_extras(photos: Dataset, output: Path) -> None:
    writer = DatasetWriter(output, EXTRA_LABELS)
    names = [
        THINGS.get(c.name, "other thing" if c.is_thing else "rest") for c in photos.labels.classes
    ]
    for photo in photos:
        found = photo.panoptic.segments
        if any(names[segment.label] in NAMES for segment in found):
            segments = tuple(replace(s, label=EXTRA_LABELS.index(names[s.label])) for s in found)
            writer.add(Sample(photo.frame, replace(photo.panoptic, segments=segments)))
    writer.finish()


if __name__ == "__main__":
    photos, stuff, output = (
        Dataset(Path(sys.argv[1])),
        Dataset(Path(sys.argv[2])),
        Path(sys.argv[3]),
    )
    recipe = Recipe.load(share_folder() / "config/indoor.yaml", extra_labels="")
    generator = fit_generator(Plan(stuff, recipe), output / "generator")
    write_labels(photos, stuff, output / "labels")
    write_pseudo(photos, stuff, generator.folder, output / "pseudo")
    write_extras(photos, output / "extras")
