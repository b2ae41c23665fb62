"""The class list: name, kind and colour, as a person types them or a spreadsheet saves them."""

import csv
import re
from collections.abc import Iterable, Iterator
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from spino_ros.core.errors import SpinoError
from spino_ros.core.labels import LabelSpace, name_key
from spino_ros.system.documents import read_text
from spino_ros.system.files import write_file

Color = tuple[int, int, int]

CLASS_LIST = "classes.csv"
IGNORE = "ignore"
KINDS = {"thing": True, "things": True, "stuff": False, "": None}
HEADER = "name", "kind", "color", "value"
TITLES = {"class": "name", "label": "name", "type": "kind", "colour": "color"}
NEEDS_MARK = re.compile(r"'*(?:[=+\-@#]|sep=)")
"""What a spreadsheet or `read_rows` would not take for text, without an apostrophe before it."""
PLACEHOLDER = re.compile(r"class_(\d+|#[0-9a-f]{6})")
"""The name of a class that the labels know only by a value: a number or a colour."""
REMEDY = "give each row a name, then thing, stuff, ignore or the class that it is part of"


class ClassSpec(NamedTuple):
    """What a file says of a class."""

    name: str
    is_thing: bool | None = None
    color: Color | None = None
    into: str | None = None
    """Another class that its shapes count as, or `IGNORE`."""


def specs_of(labels: LabelSpace) -> list[ClassSpec]:
    return [ClassSpec(c.name, c.is_thing, c.color) for c in labels.classes]


def placeholder(value: str) -> str:
    return f"class_{value}"


def to_hex(color: Color) -> str:
    return f"#{bytes(color).hex()}"


def from_hex(text: str) -> Color | None:
    if not re.fullmatch(r"#?[0-9a-fA-F]{6}", text):
        return None
    red, green, blue = bytes.fromhex(text.lstrip("#"))
    return red, green, blue


def is_class_list(path: Path) -> bool:
    """Other tools have tables of that name too."""
    return b"kind" in path.read_bytes()[:64].replace(b"\0", b"").lower()


def read_classes(path: Path) -> list[ClassSpec]:
    if not path.is_file():
        raise SpinoError(f"The class list {path} does not exist: correct the path.")
    specs: dict[str, ClassSpec] = {}
    for spec in (spec for row in _by_header(read_rows(path)) for spec in _specs(path, *row)):
        if specs.setdefault(name_key(spec.name), spec)[1:] != spec[1:]:
            raise SpinoError(f"{path} lists {spec.name!r} twice, differently: keep one row.")
    for spec in specs.values():
        if spec.into not in (None, IGNORE) and specs.get(spec.into or "", spec).into:
            raise SpinoError(f"{path} calls {spec.name!r} {spec.into!r}: {REMEDY}.")
    if not specs:
        raise SpinoError(f"{path} lists no class: {REMEDY}.")
    return list(specs.values())


def write_classes(path: Path, specs: Iterable[ClassSpec]) -> None:
    """A placeholder's value has a column of its own, so that its name can be changed."""
    rows = [HEADER]
    for name, is_thing, color, into in specs:
        kind, nameless = into or ("thing" if is_thing else "stuff"), PLACEHOLDER.fullmatch(name)
        cells = to_hex(color) if color else "", nameless[1] if nameless else ""
        rows.append((as_text(name), as_text(kind), *cells))
    width = len(HEADER) - (not any(row[-1] for row in rows[1:]))
    write_rows(path, (row[:width] for row in rows))


def write_rows(path: Path, rows: Iterable[Iterable[object]]) -> None:
    csv.writer(text := StringIO(), lineterminator="\n").writerows(rows)
    write_file(path, text.getvalue())


def as_text(name: str) -> str:
    return f"'{name}" if NEEDS_MARK.match(name) else name


def _unmarked(cell: str) -> str:
    return cell.removeprefix("'") if NEEDS_MARK.match(cell) else cell


def _is_comment(line: str) -> bool:
    """`# of pallets,thing` is a class, as a spreadsheet saves it."""
    has_kind = re.search(r"[,;\t|]\s*(things?|stuff|ignore)\s*([,;\t|]|$)", line, re.IGNORECASE)
    return line.startswith("sep=") or (line.startswith("# ") and not has_kind)


def read_rows(path: Path) -> list[list[str]]:
    lines = [line.strip(" ") for line in read_text(path).splitlines()]
    lines = [line for line in lines if line.strip() and not _is_comment(line)]
    separator = max(",;\t|:", key=lambda mark: sum(mark in line for line in lines))
    rows = [
        [cell.strip() for cell in row]
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)
    ]
    spaced = re.compile(r"(.+?)\s+(things?|stuff|ignore|kind)(?:\s+(\S+))?", re.IGNORECASE)
    return [
        list(parts.groups("")) if len(row) == 1 and (parts := spaced.fullmatch(row[0])) else row
        for row in rows
        if any(row)
    ]


def _by_header(rows: list[list[str]]) -> list[list[str]]:
    """The rows below the header, if there is one, with their cells in the order of `HEADER`."""
    for number, row in enumerate(rows):
        titles = [TITLES.get(name_key(cell), name_key(cell)) for cell in row]
        if {"name", "kind"} <= set(titles) or (titles == ["name"] and not number):
            below = (dict(zip(titles, cells, strict=False)) for cells in rows[number + 1 :])
            return [[cells.get(title, "") for title in HEADER] for cells in below]
    return rows


def _specs(
    path: Path, name: str, kind: str = "", color: str = "", value: str = "", *more: str
) -> Iterator[ClassSpec]:
    """A row's class, and the placeholder that it names."""
    nameless = placeholder(value.lower())
    if not name or any(more) or (value and not PLACEHOLDER.fullmatch(nameless)):
        row = ", ".join([name, kind, color, value, *more]).rstrip(", ")
        raise SpinoError(f"{path} has the row {row!r}: {REMEDY}.")
    if color and not from_hex(color):
        raise SpinoError(f"{path} gives {name!r} the colour {color!r}: write it as #rrggbb.")
    name, kind = _unmarked(name), name_key(_unmarked(kind))
    into = None if kind in KINDS else kind
    yield ClassSpec(name, KINDS.get(kind), from_hex(color), into)
    if value and name_key(name) != nameless:
        yield ClassSpec(nameless, into=into or name_key(name))
