"""The values in a mask's file, and the classes that they stand for."""

import logging
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
from PIL import ImageOps

from spino_ros.core.errors import SpinoError
from spino_ros.data.images import opened_picture
from spino_ros.labelling.class_list import IGNORE, ClassSpec, Color, placeholder, to_hex
from spino_ros.labelling.formats.numbered.tables import Row, Table

log = logging.getLogger(__name__)

COLORED, CLEAR = 1 << 24, 1 << 25
"""A value is a number or a grey level, or `COLORED` and red, green and blue, or `CLEAR`."""
WHITE, FEW = 255, 20  # classes are counted from a small number, and grey levels spread out
VOC_BORDER = 224, 224, 192
VOID_NAMES = {"background", "bg", "void", "unlabeled", "unlabelled", "ignore"}
MAX_THIN, MIN_PURE = 8, 0.9  # values found along edges alone; and the share of black and white


def read_values(file: Path, by_index: bool) -> np.ndarray:
    """(h, w) int64. `by_index` says whether a palette's places count, or its colours."""
    with opened_picture(file.read_bytes(), file) as opened:
        lossy, picture = opened.format == "JPEG", ImageOps.exif_transpose(opened)
        if len(picture.getbands()) == 1 and picture.mode not in ("1", "" if by_index else "P"):
            values = np.asarray(picture).astype(np.int64)
        else:
            red, green, blue, alpha = np.asarray(picture.convert("RGBA")).T.astype(np.int32)
            clear = alpha <= alpha.max() // 2
            grey = (red == green) & (green == blue) & ((red > 0) | ~clear.any())
            colors = np.where(grey, red, COLORED | red << 16 | green << 8 | blue)
            values = np.where(clear, CLEAR, colors).T.astype(np.int64, order="C")
        if not (lossy or _has_soft_edges(values)):
            return values
        levels = np.asarray(picture.convert("RGB")).astype(np.int16)
    if ((levels.max(2) < 32) | (levels.min(2) > WHITE - 32)).mean() < MIN_PURE or (
        np.ptp(levels, axis=2).max() > 32
    ):
        raise SpinoError(
            f"{file} has blended colours, so it is no mask or its classes cannot be told apart: "
            "save masks as PNG, without smoothing."
        )
    return (levels.max(2) > WHITE // 2) * np.int64(WHITE)


def distinct(values: np.ndarray) -> set[int]:
    flat = values.ravel()  # its runs are far fewer to sort than its pixels
    return {*np.unique(flat[np.diff(flat, prepend=-1) != 0]).tolist()}


def _has_soft_edges(values: np.ndarray) -> bool:
    if len(found := distinct(values)) <= MAX_THIN:
        return False
    middle = values[1:-1, 1:-1]
    sides = values[:-2, 1:-1], values[2:, 1:-1], values[1:-1, :-2], values[1:-1, 2:]
    solid = np.logical_and.reduce([middle == side for side in sides])
    return len(found - distinct(middle[solid])) > max(MAX_THIN, len(found) // 2)


def share_a_palette(files: Iterable[Path]) -> bool:
    """A program that shrinks PNGs gives each its own, and then only the colours mean anything."""
    longest: list[int] = []
    for file in files:
        with opened_picture(file.read_bytes(), file) as picture:
            if picture.mode == "P":
                shorter, longest = sorted([picture.getpalette() or [], longest], key=len)
                if shorter != longest[: len(shorter)]:
                    return False
    return True


def name_values(found: Collection[int], table: Table | None) -> dict[int, ClassSpec]:
    """A class for each value, in the table's order. Void is a class to ignore."""
    numbers = {value: _number(value) for value in sorted(found) if value != CLEAR}
    if None in numbers.values():  # colours that are not all of VOC's palette
        numbers = {value: None if value & COLORED else value for value in numbers}
    used = {number for number in numbers.values() if number is not None}
    rows = _numbered(table, used, any(v & COLORED for v in numbers)) if table else []
    real, painted = [row for row in rows if not _is_void(row.name)], numbers.keys() - {0}
    if len(real) == len(painted) == 1 and real[0].number == 1:  # as white on black
        numbers[min(painted)] = 1
    classes: dict[int, ClassSpec] = {}
    for row in rows:
        for value, number in numbers.items():
            by_color = row.color and (row.number is None or value & COLORED)
            if row.color == _color(value) if by_color else number == row.number:
                if value in classes and table:
                    raise SpinoError(
                        f"{classes[value].name} and {row.name} have one colour in {table.file}: "
                        "give each class its own."
                    )
                into = IGNORE if _is_void(row.name) else None
                classes[value] = ClassSpec(row.name, color=row.color, into=into)
    counted = any(0 < number < FEW for number in used)
    for value, number in numbers.items():
        void = number == 0 or (number == WHITE and counted)
        color = _color(value) if value & COLORED else None
        name = placeholder(to_hex(color) if color else str(value))
        classes.setdefault(value, ClassSpec(name, color=color, into=IGNORE if void else None))
    return classes


def _numbered(table: Table, used: set[int], colored: bool) -> list[Row]:
    """A list of names counts from 0, unless the masks show that it leaves out the background."""
    rows = table.rows
    greys = {row.color[0] for row in rows if row.color and len({*row.color}) == 1}
    if not (colored or used <= greys) and all(row.number is None for row in rows):
        rows = [Row(row.name) for row in rows]  # the masks hold the colours' places
    if all(row.number is None and not row.color for row in rows):
        highest = max(used - {WHITE}, default=0)
        start = int(not _is_void(rows[0].name) and (highest >= len(rows) or len(rows) == 1))
        rows = [row._replace(number=number) for number, row in enumerate(rows, start)]
        if not (start or _is_void(rows[0].name)):
            log.warning(
                "0 in the masks is taken for %s. If it is the background, add a first line "
                "`background` to %s.",
                *(rows[0].name, table.file),
            )
    return rows


def _is_void(name: str) -> bool:
    return name.strip("_").casefold() in VOID_NAMES


def _color(value: int) -> Color:
    return (value >> 16 & 255, value >> 8 & 255, value & 255) if value & COLORED else (value,) * 3


def _number(value: int) -> int | None:
    """VOC's palette deals a number's bits to red, green and blue in turn, from the top down."""
    if not value & COLORED:
        return value
    if (color := _color(value)) == VOC_BORDER:
        return WHITE
    if any(level % 64 for level in color) or not any(color):
        return None
    return sum((color[bit % 3] >> 7 - bit // 3 & 1) << bit for bit in range(6))
