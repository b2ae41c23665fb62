"""How much of each class is labelled, and what looks like a mistake."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import combinations
from re import findall, sub

import numpy as np

from spino_ros.core.errors import short_list
from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic
from spino_ros.labelling.class_list import PLACEHOLDER
from spino_ros.labelling.importing.class_list_builder import NUMBERED

FEW_FRAMES, FEW_INSTANCES = 2, 3
ALIKE = 0.86


class ClassCounts:
    def __init__(self, labels: LabelSpace) -> None:
        self.labels = labels
        self.frames, self.instances, self.pixels = np.zeros((3, len(labels)), np.int64)
        self.void = 0

    def add(self, panoptic: Panoptic) -> None:
        areas = np.bincount(panoptic.id_map().ravel(), minlength=len(panoptic.segments) + 1)
        shown = [(s, area) for s, area in zip(panoptic.segments, areas[1:], strict=True) if area]
        self.void += int(areas[0])
        self.frames[list({segment.label for segment, _ in shown})] += 1
        for segment, area in shown:
            self.pixels[segment.label] += area
            self.instances[segment.label] += segment.instance > 0 and not segment.crowd

    def warnings(self) -> Iterator[str]:
        named = [name for name in self.labels.names if not PLACEHOLDER.fullmatch(name)]
        for one, other in combinations(named, 2):
            if _alike(one, other):
                yield (
                    f"{one!r} and {other!r} may be one class: to merge them, "
                    f"write {one} as the kind of {other} in the class list."
                )
        if nameless := [*filter(PLACEHOLDER.fullmatch, self.labels.names)]:
            yield (
                f"The labels give no name to {short_list(nameless)}: "
                "write the names over these in the class list, and import again."
            )
        stems = Counter(found[1] for found in map(NUMBERED.fullmatch, named) if found)
        for stem in (stem for stem, count in stems.items() if count > 1):
            yield (
                f"Several classes are {stem!r} and a number. If they are one class, add a row "
                f"for {stem} to the class list, and write {stem} as the kind of each."
            )
        few = (self.frames < FEW_FRAMES) | (self.labels.things & (self.instances < FEW_INSTANCES))
        if names := [self.labels[int(label)].name for label in np.flatnonzero(few)]:
            yield (
                f"Too few examples of {', '.join(names)}: label each class in {FEW_FRAMES} frames "
                f"or more, and {FEW_INSTANCES} of each thing."
            )


def _alike(one: str, other: str) -> bool:
    if findall(r"\d+", one) != findall(r"\d+", other):
        return False
    one, other = (sub(r"[\W_]+", "", name.casefold()).removesuffix("s") for name in (one, other))
    return sorted(one) == sorted(other) or SequenceMatcher(None, one, other).ratio() >= ALIKE
