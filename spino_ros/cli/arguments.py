"""The arguments and options that several commands share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

if TYPE_CHECKING:
    from spino_ros.data.sources import Source

MODEL_HELP = "A model folder, or the name of a bundled model."
SOURCE_HELP = "A bag, a video, an image or a folder of them."

ModelName = Annotated[str, Argument(metavar="MODEL", help=MODEL_HELP)]
Labels = Annotated[Path, Argument(help="A dataset, or a labelling tool's export.")]
Topic = Annotated[
    list[str] | None, Option("--topic", help="A camera in a bag that has several. May be repeated.")
]
Sources = Annotated[list[Path], Argument(metavar="SOURCE...", help=SOURCE_HELP)]
Output = Annotated[Path, Option("--output", "-o", help="A new folder, or one to resume.")]
Backend = Annotated[str, Option(help="auto, tensorrt, onnxruntime, openvino or torch.")]
Config = Annotated[Path | None, Option(help="A YAML file of settings that replace the defaults.")]
Seed = Annotated[int | None, Option(min=0, help="Seeds the weights and the augmentation.")]


Tokens = Annotated[
    int | None, Option(help="More are slower and more accurate. [default: the model's]")
]


Preset = Annotated[
    Literal["default", "fast", "paper", "everyday"],
    Option(help="`fast` is for small computers, `paper` is SPINO's own, and `everyday` pretrains."),
]
Classes = Annotated[Path | None, Option(help="Rows of a name and then thing, stuff or ignore.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]


def size_of(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"([1-9]\d{0,3})[xX]([1-9]\d{0,3})", text)):
        raise BadParameter("give width and height below 10000, as in 1280x720", param_hint="--size")
    return int(sides[2]), int(sides[1])


def source_of(paths: list[Path], topics: list[str] | None) -> "Source":
    from spino_ros.data.sources import Source

    return Source(paths, [name.strip() for topic in topics or () for name in topic.split(",")])
