"""Which picture a mask or a text file labels, by the usual names of files and folders."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from spino_ros.core.errors import SpinoError
from spino_ros.data.topics import NOT_COLOUR

MASK_WORDS = {
    *("mask", "label", "labelid", "labelids", "lab", "lbl", "annotation", "annot", "anno", "ann"),
    *("gt", "groundtruth", "truth", "seg", "segmentation", "semantic", "semseg", "target"),
}
INSTANCE_WORDS = {"instance", "inst", "object"}
PICTURE_WORDS = {"image", "img", "rgb", "color", "colour", "raw", "photo", "picture", "sat"}
PREVIEW_WORDS = {"visualization", "visualisation", "viz", "vis", "overlay", "preview", "watershed"}
MASK_LETTERS = {"l", "p", "m"}  # as CamVid ends its masks' names
FILLERS = {"jpg", "jpeg", "png", "class", "id", "dir", "ground"}
ROLE_WORDS = MASK_WORDS | INSTANCE_WORDS | PICTURE_WORDS | MASK_LETTERS | FILLERS
SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


class Named(NamedTuple):
    """A file, and the words of its path below the export's folder."""

    file: Path
    folders: tuple[tuple[str, ...], ...]
    stem: tuple[str, ...]

    @property
    def words(self) -> set[str]:
        return {*self.stem, *self.folder_words}

    @property
    def folder_words(self) -> list[str]:
        return [word for folder in self.folders for word in folder]

    @property
    def in_mask_folder(self) -> bool:
        """The nearest folder that says so decides, as in `labels/images`."""
        for folder in self.folders[::-1]:
            if {*folder} & (MASK_WORDS | INSTANCE_WORDS | PICTURE_WORDS):
                return bool({*folder} & MASK_WORDS) or not {*folder} & PICTURE_WORDS
        return False

    @property
    def has_mask_name(self) -> bool:
        return bool({*self.stem} & (MASK_WORDS | INSTANCE_WORDS) or {*self.stem[1:]} & MASK_LETTERS)


def named(files: Iterable[Path], root: Path) -> list[Named]:
    """Without the pictures that only show the labels."""
    every = (
        Named(file, tuple(map(words_of, file.relative_to(root).parts[:-1])), words_of(file.stem))
        for file in files
    )
    return [one for one in every if not one.words & PREVIEW_WORDS]


@lru_cache
def words_of(name: str) -> tuple[str, ...]:
    """`SegmentationClass`, `train_masks` and `valannot` are two words each, in the singular."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z]|annot)|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    words = re.findall(r"[^\W\d_]+|\d+", parted.casefold())
    known = ROLE_WORDS | PREVIEW_WORDS
    return tuple(word[:-1] if word.endswith("s") and word[:-1] in known else word for word in words)


def pair(labels: Collection[Named], pictures: Collection[Named]) -> dict[Named, Path | None]:
    """Names match but for their role words, and so do the folders that both sides have."""
    ours, theirs = ({w for one in side for w in one.folder_words} for side in (labels, pictures))
    shared = (ours & theirs | (SPLITS if ours & SPLITS and theirs & SPLITS else set())) - ROLE_WORDS

    def key(one: Named) -> tuple[object, ...]:
        folders = sorted(word for word in one.folder_words if word in shared)
        return *folders, None, *(word for word in one.stem if word not in ROLE_WORDS)

    by_key = defaultdict(list)
    for picture in pictures:
        by_key[key(picture)].append(picture)
    return {label: _likeliest(label, by_key[key(label)]) for label in labels}


def _likeliest(label: Named, pictures: list[Named]) -> Path | None:
    def likeness(picture: Named) -> tuple[int, ...]:
        return (
            not NOT_COLOUR.search(picture.file.parent.name),
            picture.file.stem == label.file.stem,
            len({*picture.stem} & {*label.stem}),
            picture.file.parent == label.file.parent,
            [w for w in picture.folder_words if w not in ROLE_WORDS]
            == [w for w in label.folder_words if w not in ROLE_WORDS],
            bool(picture.words & PICTURE_WORDS),
        )

    best, *rest = [*sorted(pictures, key=likeness, reverse=True), None]
    if best and rest[0] and likeness(best) == likeness(rest[0]):
        raise SpinoError(
            f"{label.file} may label {best.file} or {rest[0].file}: move one of them away."
        )
    return best.file if best else None
