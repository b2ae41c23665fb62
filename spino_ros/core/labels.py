"""The classes that a dataset or a model knows."""

from dataclasses import dataclass, replace
from unicodedata import normalize

from spino_ros.core.errors import SpinoError

VOID = 255
"""The class index of a pixel that has no class."""


def name_key(name: str) -> str:
    """Names that differ only in letter case or spacing are one class."""
    return " ".join(normalize("NFKC", name).casefold().split())


@dataclass(frozen=True)
class Category:
    """One class. Things are counted one by one, like cars; stuff is not, like road."""

    name: str
    is_thing: bool
    color: tuple[int, int, int]
    id: int
    """The `category_id` in COCO files. Maps and topics hold the class's index instead."""


@dataclass(frozen=True)
class LabelSpace:
    """An ordered list of classes. A class's position is its index in every map."""

    classes: tuple[Category, ...]

    def __post_init__(self) -> None:
        if not 0 < len(self) <= VOID:
            raise SpinoError(f"There are {len(self)} classes: list between 1 and {VOID}.")
        for keys in (self.names, [category.id for category in self.classes]):
            for position, key in enumerate(keys):
                if key in keys[:position]:
                    raise SpinoError(f"Two classes are both {key!r}: rename or merge them.")

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, label: int) -> Category:
        return self.classes[label]

    @property
    def names(self) -> list[str]:
        return [category.name for category in self.classes]

    @property
    def things(self) -> list[bool]:
        return [category.is_thing for category in self.classes]

    def __contains__(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.names)

    def index(self, name: str) -> int:
        """The class that is spelt so, or else the first that is spelt alike."""
        if name not in self:
            raise SpinoError(f"There is no class {name!r}: use one of {', '.join(self.names)}.")
        alike = [name_key(own) for own in self.names].index(name_key(name))
        return self.names.index(name) if name in self.names else alike

    def joined(self, other: "LabelSpace") -> "LabelSpace":
        """These classes, and after them those of `other` whose names are new."""
        new = [category for category in other.classes if category.name not in self]
        first = max(category.id for category in self.classes) + 1
        return LabelSpace(self.classes + tuple(replace(c, id=first + i) for i, c in enumerate(new)))
