"""From the names on shapes to a list of classes, guessing which are things where nothing says."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spino_ros.core.draw import distinct_color
from spino_ros.core.errors import SpinoError, some
from spino_ros.core.labels import Category, LabelSpace, folded
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.data import exports
from spino_ros.data.classes import IGNORE, Hint, read_classes
from spino_ros.data.exports.shapes import Drawing, patches

log = logging.getLogger(__name__)

SPRAWL = 0.5  # of the picture's width or height
VOID_NAME = re.compile("_+(ignore|background)_+")  # as labelme's lists of classes start
NUMBERED = re.compile(r"(.*[^\W\d_])[-_ ]?\d+")


@dataclass
class Usage:
    """How a name is drawn."""

    spelling: str = ""
    objects: int = 0
    """Those drawn singly, and not as a crowd."""
    sprawling: int = 0
    """Objects that reach the picture's edge, and far across it."""
    most: int = 0
    """Objects in one frame."""


class Vocabulary:
    def __init__(self) -> None:
        self._usages: dict[str, Usage] = defaultdict(Usage)

    def add(self, drawing: Drawing) -> None:
        size, counts = drawing.ids.shape, Counter(folded(name) for name, _ in drawing.objects)
        for number, (top, left, mask) in patches(drawing.ids):
            if number:
                name = " ".join(drawing.objects[number - 1][0].split())
                usage, ends = self._usages[folded(name)], np.add((top, left), mask.shape)
                usage.spelling = min(usage.spelling or name, name, key=str.swapcase)
                usage.most = max(usage.most, counts[folded(name)])
                usage.objects += not drawing.objects[number - 1][1]
                at_edge = 0 in (top, left) or any(ends >= np.subtract(size, 1))
                usage.sprawling += at_edge and max(np.divide(mask.shape, size)) > SPRAWL

    def settle(self, hints: Sequence[Hint], listed: Path | None) -> list[Hint]:
        """The class list. `listed` is the user's own, and the first of `hints` wins."""
        own = read_classes(listed) if listed else []
        own = [h for h in own if folded(h.name) in self._usages or not VOID_NAME.fullmatch(h.name)]
        said = defaultdict(list)
        for hint in [*own, *hints]:
            said[folded(hint.name)].append(hint)
        keys = [folded(hint.name) for hint in own]
        if listed and (unlisted := [u.spelling for k, u in self._usages.items() if k not in keys]):
            raise SpinoError(
                f"{listed} lacks {', '.join(map(repr, unlisted))}, which the labels use: "
                "add a row that says thing, stuff, ignore or the class that it is part of."
            )
        if not listed:
            for hint in self._numbered_things(said):
                said[folded(hint.name)].append(hint)
            keys = [key for key in said if key in self._usages]
            keys += sorted(set(self._usages) - set(keys))
        keys += [
            into for key in keys for hint in said[key][:1] if (into := hint.into or "") in said
        ]
        classes, guesses = [], {True: list[str](), False: list[str]()}
        for key in dict.fromkeys(keys):
            first = said[key][0] if said[key] else Hint(self._usages[key].spelling)
            is_thing = next((h.is_thing for h in said[key] if h.is_thing is not None), None)
            if is_thing is None and not first.into:
                guesses[is_thing := self._guess(key)].append(first.name)
            color = next((hint.color for hint in said[key] if hint.color), None)
            classes.append(Hint(" ".join(first.name.split()), is_thing, color, first.into))
        for is_thing, names in guesses.items():
            if names:
                kind = "things, which are counted" if is_thing else "stuff, which is not counted"
                log.warning("Guessed to be %s: %s.", kind, ", ".join(names))
        return classes

    def _numbered_things(self, said: Mapping[str, list[Hint]]) -> Iterator[Hint]:
        """`box-1` and `box-2` are two boxes, unless a list has them as classes."""
        families = defaultdict(list)
        for key, usage in sorted(self._usages.items()):
            if not said.get(key) and (numbered := NUMBERED.fullmatch(usage.spelling)):
                families[folded(numbered[1])].append((key, numbered[1]))
        for stem, members in families.items():
            single = all(self._usages[key].most == 1 and self._guess(key) for key, _ in members)
            if len(members) > 1 and single:
                names = [self._usages[key].spelling for key, _ in members]
                log.warning("Guessed to be things of the class %s: %s.", stem, some(names))
                yield Hint(members[0][1], is_thing=True)
                yield from (Hint(name, into=stem) for name in names)

    def _guess(self, key: str) -> bool:
        words = {
            h.name: h.is_thing for h in read_classes(Path(exports.__file__).parent / "words.csv")
        }
        last = re.split(r"[\W_\d]+", key.strip("_-0123456789 "))[-1]
        known = words.get(last, words.get(last.removesuffix("s")))
        usage = self._usages.get(key, Usage(objects=1))
        return 2 * usage.sprawling < usage.objects if known is None else known


class Translation:
    """Turns drawings into labels of a class list."""

    def __init__(self, classes: Sequence[Hint]) -> None:
        kept = [hint for hint in classes if not hint.into]
        self.labels = LabelSpace(
            tuple(
                Category(
                    hint.name, bool(hint.is_thing), hint.color or distinct_color(number), number
                )
                for number, hint in enumerate(kept, 1)
            )
        )
        self._label_of = {folded(hint.name): label for label, hint in enumerate(kept)}
        for hint in classes:
            if hint.into and hint.into != IGNORE:
                self._label_of[folded(hint.name)] = self._label_of[hint.into]

    def __call__(self, drawing: Drawing) -> Panoptic:
        """All of a stuff class becomes one segment."""
        numbers: dict[Segment, int] = {}
        table = np.zeros(len(drawing.objects) + 1, np.int32)
        for number, (name, crowd) in enumerate(drawing.objects, 1):
            if (label := self._label_of.get(folded(name))) is not None:
                segment = Segment(label)
                if self.labels[label].is_thing:
                    segment = replace(segment, instance=number, crowd=crowd)
                table[number] = numbers.setdefault(segment, len(numbers) + 1)
        height, width = drawing.ids.shape
        return Panoptic(table[drawing.ids], tuple(numbers), (height, width))
