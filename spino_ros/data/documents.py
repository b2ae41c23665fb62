"""Reading JSON and YAML files into checked types."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError

from spino_ros.core.errors import SpinoError

T = TypeVar("T")


def read_document(path: Path, remedy: str) -> Any:
    parse: Callable[[bytes], Any] = json.loads if path.suffix == ".json" else yaml.safe_load
    try:
        return parse(path.read_bytes())
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise SpinoError(
            f"{path} cannot be read ({' '.join(str(error).split())}): {remedy}."
        ) from error


def check_document(document: object, kind: type[T], path: Path, remedy: str) -> T:
    try:
        return TypeAdapter(kind).validate_python(document)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the top level"
        raise SpinoError(f"{path} is wrong at {place} ({fault['msg']}): {remedy}.") from error
