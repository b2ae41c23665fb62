"""What a model is: everything but its weights."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from spino_ros.core.labels import LabelSpace
from spino_ros.core.resize import Size, token_grid

FORMAT = 1
EVIDENT = 30
"""A segment of this many times the least area is kept, however unsure its class is."""

Share = Annotated[float, Field(ge=0, le=1)]
Tokens = Annotated[int, Field(ge=4, le=65536)]
Kind = Literal["generator", "student"]
STRICT = ConfigDict(extra="forbid")


@dataclass(frozen=True, config=STRICT)
class Architecture:
    backbone: str
    """A DINOv2 model's name on Hugging Face, or its folder."""
    blocks: tuple[int, ...]
    """The backbone blocks that the adapter reads, from 1."""
    cell: Literal[16, 32]
    """The side of a token in the network's input, in pixels."""
    widths: tuple[int, ...]
    """The adapter's channels at each stride, from 4 up to `cell`."""
    depth: int
    """Residual blocks at the tokens' stride, which give each token its surroundings."""
    scales: tuple[Share, ...] = (1.0,)
    """The sizes at which a generator looks at its input."""

    def __post_init__(self) -> None:
        if 2 << len(self.widths) != self.cell or min(self.widths) < 1:
            raise ValueError(f"widths needs a positive entry for each stride from 4 to {self.cell}")
        if not self.blocks or not self.scales:
            raise ValueError("blocks and scales need at least one entry each")


@dataclass(frozen=True, config=STRICT)
class Thresholds:
    """Fusion's limits. Areas are shares of the frame, so they hold for every camera."""

    thing_area: Share
    stuff_area: Share
    thing_score: Share
    stuff_score: Share
    split: Share
    """What parts two things: the least boundary probability, or a student's least centre."""


@dataclass(frozen=True, config=STRICT)
class ModelCard:
    kind: Kind
    labels: LabelSpace
    tokens: Tokens
    """Backbone tokens a frame; for a generator, at its finest scale."""
    architecture: Architecture
    thresholds: Thresholds
    recipe: dict[str, Any] = Field(default_factory=dict)
    scores: dict[str, Any] = Field(default_factory=dict)
    licence: str = "The terms of the frames and labels that it was learned from."
    format: int = FORMAT

    def input_size(self, frame: Size) -> Size:
        """The size at which the network takes a frame. Its maps span the same view."""
        rows, columns = token_grid(frame, self.tokens)
        return rows * self.architecture.cell, columns * self.architecture.cell
