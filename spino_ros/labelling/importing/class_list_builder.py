"""From the names on shapes to a list of classes, guessing which are things where nothing says."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spino_ros.core.drawing import distinct_color
from spino_ros.core.errors import SpinoError, short_list
from spino_ros.core.labels import Category, LabelSpace, name_key
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.labelling.class_list import IGNORE, PLACEHOLDER, ClassSpec, read_classes
from spino_ros.labelling.formats.shapes import Raster, cropped_masks

log = logging.getLogger(__name__)

STUFF_EXTENT = 0.5  # of the picture's width or height
NO_CLASS = re.compile("_+(ignore|background)_+")  # as labelme's lists of classes start
NUMBERED = re.compile(r"(.*[^\W\d_])[-_ ]?\d+")


@dataclass
class NameUsage:
    """How a name is drawn."""

    spelling: str = ""
    objects: int = 0
    """Those drawn singly, and not as a crowd."""
    stuff_like: int = 0
    """Objects that reach the picture's edge, and far across it."""
    most: int = 0
    """Objects in one frame."""


class ClassListBuilder:
    def __init__(self) -> None:
        self._usages: dict[str, NameUsage] = defaultdict(NameUsage)

    def add(self, raster: Raster) -> None:
        size, counts = raster.ids.shape, Counter(name_key(name) for name, _ in raster.objects)
        for number, (top, left, mask) in cropped_masks(raster.ids):
            if number:
                name = " ".join(raster.objects[number - 1][0].split())
                usage, ends = self._usages[name_key(name)], np.add((top, left), mask.shape)
                usage.spelling = min(usage.spelling or name, name, key=str.swapcase)
                usage.most = max(usage.most, counts[name_key(name)])
                usage.objects += not raster.objects[number - 1][1]
                at_edge = 0 in (top, left) or any(ends >= np.subtract(size, 1))
                usage.stuff_like += at_edge and max(np.divide(mask.shape, size)) > STUFF_EXTENT

    def settle(self, specs: Sequence[ClassSpec], listed: Path | None) -> list[ClassSpec]:
        """The class list. `listed` is the user's own, and the first of `specs` wins."""
        own = read_classes(listed) if listed else []
        own = [s for s in own if name_key(s.name) in self._usages or not NO_CLASS.fullmatch(s.name)]
        said = defaultdict(list)
        for spec in [*own, *specs]:
            said[name_key(spec.name)].append(spec)
        keys = [name_key(spec.name) for spec in own]
        if listed:  # which need not mention the masks' background
            void = {name_key(spec.name) for spec in specs if spec.into == IGNORE}
            keys += sorted(void.intersection(self._usages).difference(keys))
        if listed and (unlisted := [u.spelling for k, u in self._usages.items() if k not in keys]):
            raise SpinoError(
                f"{listed} lacks {', '.join(map(repr, unlisted))}, which the labels use: "
                "add a row that says thing, stuff, ignore or the class that it is part of."
            )
        if not listed:
            for spec in self._numbered_things(said):
                said[name_key(spec.name)].append(spec)
            keys = [key for key in said if key in self._usages]
            keys += sorted(set(self._usages) - set(keys))
        keys += [
            into for key in keys for spec in said[key][:1] if (into := spec.into or "") in said
        ]
        classes, guesses = [], {True: list[str](), False: list[str]()}
        for key in dict.fromkeys(keys):
            first = said[key][0] if said[key] else ClassSpec(self._usages[key].spelling)
            is_thing = next(
                (spec.is_thing for spec in said[key] if spec.is_thing is not None), None
            )
            if is_thing is None and not first.into:
                guesses[is_thing := self._guess(key)].append(first.name)
            color = next((spec.color for spec in said[key] if spec.color), None)
            classes.append(ClassSpec(" ".join(first.name.split()), is_thing, color, first.into))
        for is_thing, names in guesses.items():
            if names:
                kind = "things, which are counted" if is_thing else "stuff, which is not counted"
                log.warning("Guessed to be %s: %s.", kind, ", ".join(names))
        return classes

    def _numbered_things(self, said: Mapping[str, list[ClassSpec]]) -> Iterator[ClassSpec]:
        """`box-1` and `box-2` are two boxes, unless a list has them as classes."""
        families = defaultdict(list)
        for key, usage in sorted(self._usages.items()):
            listed = said.get(key) or PLACEHOLDER.fullmatch(key)
            if not listed and (numbered := NUMBERED.fullmatch(usage.spelling)):
                families[name_key(numbered[1])].append((key, numbered[1]))
        for stem, members in families.items():
            single = all(self._usages[key].most == 1 and self._guess(key) for key, _ in members)
            if len(members) > 1 and single:
                names = [self._usages[key].spelling for key, _ in members]
                log.warning("Guessed to be things of the class %s: %s.", stem, short_list(names))
                yield ClassSpec(members[0][1], is_thing=True)
                yield from (ClassSpec(name, into=stem) for name in names)

    def _guess(self, key: str) -> bool:
        words = {s.name: s.is_thing for s in read_classes(Path(__file__).with_name("words.csv"))}
        last = re.split(r"[\W_\d]+", key.strip("_-0123456789 "))[-1]
        known = words.get(last, words.get(last.removesuffix("s")))
        usage = self._usages.get(key, NameUsage(objects=1))
        return 2 * usage.stuff_like < usage.objects if known is None else known


class LabelMapping:
    """Turns rasters into labels of a class list."""

    def __init__(self, classes: Sequence[ClassSpec]) -> None:
        kept = [spec for spec in classes if not spec.into]
        categories = (
            Category(spec.name, bool(spec.is_thing), spec.color or distinct_color(number), number)
            for number, spec in enumerate(kept, 1)
        )
        self.labels = LabelSpace(tuple(categories))
        self._label_of = {name_key(spec.name): label for label, spec in enumerate(kept)}
        for spec in classes:
            if spec.into and spec.into != IGNORE:
                self._label_of[name_key(spec.name)] = self._label_of[spec.into]

    def __call__(self, raster: Raster) -> Panoptic:
        """All of a stuff class becomes one segment."""
        numbers: dict[Segment, int] = {}
        table = np.zeros(len(raster.objects) + 1, np.int32)
        for number, (name, crowd) in enumerate(raster.objects, 1):
            if (label := self._label_of.get(name_key(name))) is not None:
                segment = Segment(label)
                if self.labels[label].is_thing:
                    segment = replace(segment, instance=number, crowd=crowd)
                table[number] = numbers.setdefault(segment, len(numbers) + 1)
        height, width = raster.ids.shape
        return Panoptic(table[raster.ids], tuple(numbers), (height, width))
