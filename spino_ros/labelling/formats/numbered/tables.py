"""The tables that name a dataset's numbers or colours, in the layouts that tools and people use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path
from typing import Any, NamedTuple

from spino_ros.core.errors import SpinoError
from spino_ros.labelling.class_list import Color, from_hex, is_class_list, read_rows
from spino_ros.system.documents import read_document

TABLE = re.compile(
    r"_?((class|label)(e?s)?([-_ ]?(names?|dict|map|colou?rs|list))?|classification|id2label)"
    r"\.(txt|csv|json)|.*\.(names|ya?ml)",
    re.IGNORECASE,
)
NAME_TITLES = "name", "classname", "labelname", "class", "label", "category", "classnames"
NUMBER_TITLES = "pixelvalue", "value", "id", "classid", "labelid", "index", "idx", "number", "pixel"
COLOR_TITLES = "color", "colour", "rgb", "hex", "colorrgb"
NUMBER = re.compile(r"(?<![^\s,;:|(\[])(\d+)(?:\.0+)?(?![^\s,;:|)\]])")
REMEDY = "give each row a class's name, and its number or its colour"


class Row(NamedTuple):
    name: str
    number: int | None = None
    color: Color | None = None


@dataclass(frozen=True, eq=False)
class Table:
    file: Path
    rows: list[Row]
    """Rows with neither number nor colour count by their place."""


def is_table(file: Path) -> bool:
    return TABLE.fullmatch(file.name) is not None


def read_tables(files: Sequence[Path]) -> list[Table]:
    tables = (Table(file, _rows(file)) for file in files if is_table(file))
    return [table for table in tables if table.rows]


def nearest(tables: Sequence[Table], file: Path) -> Table | None:
    """The one that shares the most folders with a label file. Equally near ones must agree."""

    def nearness(table: Table) -> tuple[int, int, bool]:
        shared = len(Path(commonpath([table.file.absolute(), file.absolute()])).parts)
        return shared, -len(table.file.parts), table.file.stem == "data"

    if not (best := max(tables, key=nearness, default=None)):
        return None
    for other in tables:
        if nearness(other) == nearness(best) and _names(other) != _names(best):
            raise SpinoError(
                f"{best.file} and {other.file} name the classes differently: move one away."
            )
    return best


def _names(table: Table) -> list[str]:
    return [row.name for row in table.rows]


def _rows(file: Path) -> list[Row]:
    if file.suffix.lower() in (".yaml", ".yml", ".json"):
        return _from_document(file)
    if is_class_list(file):
        return []
    lines = read_rows(file)
    for place, line in enumerate(lines):
        titles = [re.sub(r"[\W_]", "", cell.casefold()) for cell in line]
        known = {*NUMBER_TITLES, *COLOR_TITLES, "r", "red"}
        if {*titles} & {*NAME_TITLES} and ({*titles} & known or not place):
            below = (dict(zip(titles, cells, strict=False)) for cells in lines[place + 1 :])
            rows = [_by_title(cells) for cells in below]
            break
    else:
        rows = [_by_form(line) for line in lines]
        numbered = all(row.name and (row.number is not None or row.color) for row in rows)
        distinct = len({row.name for row in rows}) == len(rows)
        if all(len(line) == 1 for line in lines) and not (numbered and distinct):
            rows = [Row(line[0]) for line in lines]  # `zone 1` and `zone 2` are names
    return _checked(file, rows[1:] if rows and rows[0] == Row("__ignore__") else rows)


def _checked(file: Path, rows: list[Row]) -> list[Row]:
    placed = [row.number is None and not row.color for row in rows]
    numbers = [row.number for row in rows if row.number is not None]
    for row, by_place in zip(rows, placed, strict=True):
        if not row.name or (by_place and not all(placed)) or max(row.color or [0]) > 255:
            raise SpinoError(f"{file} has an unclear row for {row.name or row.number!r}: {REMEDY}.")
        if numbers.count(row.number or 0) > 1:
            raise SpinoError(f"{file} has the number {row.number or 0} twice: keep one row.")
    return rows


def _by_title(cells: dict[str, str]) -> Row:
    def first(titles: Sequence[str]) -> str:
        return next((cells[title] for title in titles if title in cells), "")

    channels = " ".join(first([word, word[0]]) for word in ("red", "green", "blue"))
    number = _by_form([first(NUMBER_TITLES)]).number
    return Row(first(NAME_TITLES), number, _by_form([first(COLOR_TITLES) or channels]).color)


def _by_form(cells: list[str]) -> Row:
    """A name with a number, three numbers, or both, on either side of it."""
    colors = [color for cell in cells if cell.startswith("#") and (color := from_hex(cell))]
    words = [cell for cell in cells if not (cell.startswith("#") and from_hex(cell))]
    if len(words) > 1 and (names := [cell for cell in words if re.search(r"[^\W\d]", cell)]):
        name, words = names[0], [cell for cell in words if cell not in names]
        if ":" in name:  # as in `road:128,64,128::`
            name, _, first = name.rpartition(":")
            words = [first, *words]
    else:
        name = " ".join(NUMBER.sub("", " ".join(words)).split()).strip(" ,:()[]")
    numbers = [int(number) for number in NUMBER.findall(" ".join(words))]
    if not name and len(numbers) == 2:
        name = str(numbers.pop())
    if len(numbers) in (3, 4):
        *numbers, red, green, blue = numbers
        colors = [(red, green, blue)]
    return Row(name, numbers[0] if len(numbers) == 1 else None, next(iter(colors), None))


def _from_document(file: Path) -> list[Row]:
    """YOLO's `names`, or a JSON of names and numbers."""
    is_json = file.suffix.lower() == ".json"
    if not (is_json or b"names" in file.read_bytes().replace(b"\0", b"")):
        return []
    names: Any = read_document(file, "correct it, or move it away")
    if isinstance(names, dict) and "kpt_shape" in names:
        raise SpinoError(f"{file} is for YOLO's poses: export YOLO segmentation instead.")
    if not is_json:
        names = names.get("names") if isinstance(names, dict) else None
    if isinstance(names, list) and all(isinstance(name, str | int) for name in names):
        return [Row(str(name)) for name in names]
    if not isinstance(names, dict) or any(isinstance(value, dict) for value in names.values()):
        return []
    if all(str(key).isdigit() for key in names):
        return _checked(file, [Row(str(name), int(key)) for key, name in names.items()])
    rows = [_by_form([str(value)])._replace(name=name) for name, value in names.items()]
    return _checked(file, rows)
