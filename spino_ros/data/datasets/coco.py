"""The schema of COCO's `panoptic.json`. Keys that other tools add are passed over."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from spino_ros.core.errors import SpinoError

FORMAT_KEY, FORMAT = "spino_ros_format", 1


def require_unique(file: Path, kind: str, ids: Iterable[object]) -> None:
    """Files that were joined without renumbering would put labels on the wrong frames."""
    if repeated := [key for key, count in Counter(map(str, ids)).items() if count > 1]:
        raise SpinoError(
            f"{file} has more than one {kind} with the id {repeated[0]}: "
            "give `spino import` the files that it was joined from."
        )


def _inside_folder(name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise ValueError("a file name must lie inside the dataset")
    return str(path)


FileName = Annotated[str, AfterValidator(_inside_folder)]
Byte = Annotated[int, Field(ge=0, le=255)]


class Category(BaseModel):
    id: int
    name: str
    isthing: int
    color: tuple[Byte, Byte, Byte] | None = None


class Image(BaseModel):
    id: int | str
    file_name: FileName
    width: int
    height: int


class Segment(BaseModel):
    id: Annotated[int, Field(gt=0, lt=1 << 24)]
    category_id: int
    iscrowd: int = 0
    area: int | float = 0
    bbox: list[int | float] = []
    score: float = 1.0


class Annotation(BaseModel):
    image_id: int | str
    file_name: FileName
    segments_info: list[Segment]


class Index(BaseModel):
    info: object = {FORMAT_KEY: FORMAT}
    images: list[Image]
    annotations: list[Annotation]
    categories: list[Category]
