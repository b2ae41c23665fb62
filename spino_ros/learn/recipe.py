"""The settings of learning. A YAML file may replace any of them."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic.dataclasses import dataclass

from spino_ros.core.card import (
    STRICT,
    Architecture,
    Count,
    Kind,
    ModelCard,
    Share,
    Thresholds,
    Tokens,
)
from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.data.background import Unlabelled, has_background
from spino_ros.data.dataset import Dataset
from spino_ros.data.documents import check_document, read_document
from spino_ros.learn.census import Census, as_learned
from spino_ros.nets.outliner import SAM, load_outliner
from spino_ros.runtime.model import share_folder

log = logging.getLogger(__name__)

DINO = "facebook/dinov2-small"
HELD_PIXELS = 1e8
REMEDY = "correct it; docs/learning.md lists the settings"


@dataclass(frozen=True, config=STRICT, kw_only=True)
class Schedule:
    steps: Count
    batch: Count
    learning_rate: Annotated[float, Field(gt=0)]
    weight_decay: Share = 0.05
    warm_up: Share = 0.04
    optimizer: Literal["adam", "muon"] = "adam"


@dataclass(frozen=True, config=STRICT, kw_only=True)
class Teaching(Schedule):
    """How the few-shot decoder is trained."""

    frames: Count
    """The most frames that episodes are made of, for each kind."""
    episodes: Count
    """Of each kind."""
    pseudo_share: Share
    """The pseudo-episodes' share of a batch."""


@dataclass(frozen=True, config=STRICT, kw_only=True)
class Stage(Schedule):
    """One network, and how it is trained."""

    tokens: Tokens
    architecture: Architecture
    thresholds: Thresholds
    views: Count
    """Augmented views over the whole run. Each costs one pass of the backbone."""
    augment: tuple[Literal["flip", "crop", "paste", "jitter", "damage"], ...]
    balance: Share
    """At 0 every pixel weighs the same in the cross-entropy, and at 1 every class."""

    def outliner_for(self, labels: LabelSpace) -> str | None:
        """The outliner that will run: none without things, or where it cannot be had."""
        name = self.architecture.outliner
        return name if name and any(labels.things) and _at_hand(name) else None


@dataclass(frozen=True, config=STRICT)
class Recipe:
    generator: Stage = Stage(
        tokens=12000,
        architecture=Architecture(
            DINO, (-4, -2, -1), 16, (32, 96, 256), 1, (0.2, 0.35, 0.6, 1.0), outliner=SAM
        ),
        thresholds=Thresholds(1.2e-4, 5e-4, 0.5, 0.5, split=0.45, typical_area=0.2),
        steps=1000,
        batch=4,
        views=900,
        optimizer="muon",
        learning_rate=6e-3,
        augment=("flip", "crop", "paste", "jitter"),
        balance=0,
    )
    student: Stage = Stage(
        tokens=550,
        architecture=Architecture(
            DINO, (-10, -7, -4, -1), 32, (32, 64, 128, 192), 3, temperature=1.5
        ),
        thresholds=Thresholds(1.2e-4, 1e-3, 0.6, 0.7, split=0.15, typical_area=0.2),
        steps=2400,
        batch=4,
        views=2000,
        optimizer="muon",
        learning_rate=6e-3,
        augment=("flip", "crop", "paste", "jitter", "damage"),
        balance=0.2,
    )
    decoder: Teaching = Teaching(
        frames=20, episodes=600, pseudo_share=0.3, steps=300, batch=10, learning_rate=1.5e-3
    )
    mixed_batches: bool = True
    """Whether each of the student's batches has a frame with true labels."""
    window: Annotated[float, Field(gt=0, le=1)] = 1
    """The share of a view that a student's step trains on. Less is faster."""
    unlabelled: Unlabelled = "auto"
    """`auto` learns unlabelled pixels as background where they are of none of the classes."""
    frames: Count = 200
    """The most frames that `learn` pseudo-labels."""
    seed: Annotated[int, Field(ge=0)] = 0

    def __post_init__(self) -> None:
        shape = self.student.architecture
        if shape.outliner or shape.scales != (1,):
            raise ValueError("outliner and scales are for the generator, not the student")
        if self.generator.architecture.temperature != 1:
            raise ValueError("temperature is for the student, not the generator")

    @staticmethod
    def load(path: Path | None = None, preset: str = "default", **changes: Any) -> "Recipe":
        """The defaults, under a preset, under a file, under those `changes` that are not None."""
        settings: Any = asdict(Recipe())
        for file in (preset != "default" and share_folder() / "config" / f"{preset}.yaml", path):
            settings = _merge(settings, (read_document(file, REMEDY) if file else None) or {})
        given = {key: value for key, value in changes.items() if value is not None}
        settings = settings | given if isinstance(settings, dict) else settings
        return check_document(settings, Recipe, path or Path("The command line"), REMEDY)

    def plan(self, kind: Kind, truth: Dataset) -> tuple[ModelCard, Sequence[Sample], Census]:
        """The card of a model for these labels, the samples as it learns them, and their census."""
        stage, labels = getattr(self, kind), truth.labels
        recipe: dict[str, Any] = asdict(stage) | {"seed": self.seed}
        if kind == "student":
            recipe |= {"decoder": asdict(self.decoder), "window": self.window}
            recipe["mixed_batches"] = self.mixed_batches
        parts = {key: recipe.pop(key) for key in ("tokens", "architecture", "thresholds")}
        parts["architecture"]["outliner"] = stage.outliner_for(labels)
        background = has_background(truth, self.unlabelled)
        card = ModelCard(kind, labels, **parts, recipe=recipe, background=background)
        samples = as_learned(truth, card)
        if len(samples) * samples[0].panoptic.ids.size <= HELD_PIXELS:
            samples = list(samples)  # or each view would decode its frame anew
        census = Census(samples, len(card.things))
        shares = tuple(census.shares.round(4).tolist())
        card = replace(card, areas=census.areas, thicknesses=census.thicknesses, shares=shares)
        return card, samples, census


@cache
def _at_hand(outliner: str) -> bool:
    """The default may be missing, so that an offline machine can learn with the backbone alone."""
    try:
        load_outliner(outliner)
    except SpinoError:
        if outliner != SAM:
            raise
        log.warning("%s cannot be downloaded, so more things will be merged or missed.", outliner)
        return False
    return True


def _merge(base: Any, change: Any) -> Any:
    if isinstance(base, dict) and isinstance(change, dict):
        return base | {key: _merge(base.get(key), value) for key, value in change.items()}
    return change
