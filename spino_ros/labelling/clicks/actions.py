"""What a user can do. The list of a folder's actions is all of its state."""

from typing import Annotated, Literal

import numpy as np
from pycocotools import mask as rle
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from spino_ros.core.card import Share
from spino_ros.core.resize import Size, resize_map
from spino_ros.data.datasets.coco import Byte

UNLABELLED = 0
"""The id of what is left without a class. The classifier learns it as it does a class."""
MAX_POINTS, MAX_NAME = 5000, 100

Points = Annotated[tuple[tuple[Share, Share], ...], Field(min_length=1, max_length=MAX_POINTS)]
"""x and y, as shares of the frame."""
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Mask(Record):
    """In COCO's run-length encoding."""

    size: Size
    counts: str

    @staticmethod
    def of(mask: np.ndarray) -> "Mask":
        return Mask(**rle.encode(np.asfortranarray(mask, np.uint8)))

    def pixels(self, size: Size) -> np.ndarray:
        return resize_map(np.ascontiguousarray(rle.decode(self.model_dump())), size) > 0


class Define(Record):
    """Adds a class, or changes the one with this `id`."""

    do: Literal["define"] = "define"
    id: int | None = None
    name: Name
    is_thing: bool = False
    color: tuple[Byte, Byte, Byte] | None = None


class Merge(Record):
    """Gives all of one class to another. Merging into `UNLABELLED` deletes it."""

    do: Literal["merge"] = "merge"
    label: int
    into: int


class Start(Record):
    """Takes a model's answer as the prior. `labels` has the id for each of its classes' names."""

    do: Literal["start"] = "start"
    model: str
    labels: dict[str, int]


class Outline(Record):
    """What a click came to. It is stored, since another machine's SAM may draw it otherwise."""

    mask: Mask
    thing: int
    """The number of the thing that gets the mask. 0 cuts it out of all things."""
    joined: tuple[int, ...] = ()


class Click(Record):
    """A click or a scribble. With `extend`, it joins the nearest thing of its class."""

    do: Literal["click"] = "click"
    frame: str
    label: int
    points: Points
    extend: bool = False
    outline: Outline | None = None


class Brush(Record):
    """Paints exactly what it covers. Without a `label` it is the eraser."""

    do: Literal["brush"] = "brush"
    frame: str
    label: int | None = None
    points: Points
    radius: Annotated[float, Field(gt=0, le=1)]
    """As a share of the frame's width."""


class Region(Record):
    label: int
    is_thing: bool
    mask: Mask


class Accept(Record):
    do: Literal["accept"] = "accept"
    frame: str
    regions: tuple[Region, ...] = ()


class Reopen(Record):
    do: Literal["reopen"] = "reopen"
    frame: str


Action = Annotated[
    Define | Merge | Start | Click | Brush | Accept | Reopen, Field(discriminator="do")
]
