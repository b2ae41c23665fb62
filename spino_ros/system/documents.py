"""Reading JSON and YAML files into checked types."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError

from spino_ros.core.errors import SpinoError

T = TypeVar("T")


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 as Windows saves it."""
    data = path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise SpinoError(f"{path} is in an unknown encoding: save it as UTF-8.") from error


def read_document(path: Path, remedy: str) -> Any:
    parse: Callable[[str], Any] = json.loads if path.suffix.lower() == ".json" else yaml.safe_load
    try:
        return parse(read_text(path))
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise SpinoError(
            f"{path} cannot be read ({' '.join(str(error).split())}): {remedy}."
        ) from error


def check_format(stored: Path, found: object, newest: int) -> None:
    """`found` is the version that a file of ours names. Other programs' files name none."""
    if found and str(found) not in map(str, range(1, newest + 1)):
        raise SpinoError(
            f"{stored} has format {found}, and this release reads up to {newest}: "
            "upgrade spino_ros."
        )


def check_document(document: object, kind: type[T], path: Path, remedy: str) -> T:
    try:
        return TypeAdapter(kind).validate_python(document)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the top level"
        raise SpinoError(f"{path} is wrong at {place} ({fault['msg']}): {remedy}.") from error
