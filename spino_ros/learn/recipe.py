"""The settings of learning. A YAML file may replace any of them."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
from pydantic.dataclasses import dataclass

from spino_ros.core.card import STRICT, Architecture, Kind, ModelCard, Thresholds, Tokens
from spino_ros.core.labels import LabelSpace
from spino_ros.data.documents import check_document, read_document

Count = Annotated[int, Field(gt=0)]

DINO = "facebook/dinov2-small"
REMEDY = "correct it; docs/learning.md lists the settings"


@dataclass(frozen=True, config=STRICT)
class Stage:
    """One network, and how it is trained."""

    tokens: Tokens
    architecture: Architecture
    thresholds: Thresholds
    steps: Count
    batch: Annotated[int, Field(ge=2)]
    views: Count
    """Augmented views over the whole run. Each costs one pass of the backbone."""
    learning_rate: Annotated[float, Field(gt=0)]


@dataclass(frozen=True, config=STRICT)
class Recipe:
    generator: Stage = Stage(
        tokens=12000,
        architecture=Architecture(DINO, (9, 11, 12), 16, (32, 96, 256), 1, scales=(0.35, 0.6, 1.0)),
        thresholds=Thresholds(1.5e-4, 1e-3, 0.55, 0.55, split=0.45),
        steps=1500,
        batch=4,
        views=1200,
        learning_rate=2e-3,
    )
    student: Stage = Stage(
        tokens=550,
        architecture=Architecture(DINO, (3, 6, 9, 12), 32, (32, 64, 128, 192), 3),
        thresholds=Thresholds(2.4e-4, 1e-3, 0.6, 0.7, split=0.15),
        steps=4500,
        batch=4,
        views=4000,
        learning_rate=3e-3,
    )
    frames: Count = 300
    """The most frames that `learn` pseudo-labels."""
    seed: Annotated[int, Field(ge=0)] = 0

    @staticmethod
    def load(path: Path | None = None, **changes: Any) -> "Recipe":
        """The defaults, under the settings in a file, under those `changes` that are not None."""
        settings = _merge(asdict(Recipe()), (read_document(path, REMEDY) if path else None) or {})
        given = {key: value for key, value in changes.items() if value is not None}
        settings = settings | given if isinstance(settings, dict) else settings
        return check_document(settings, Recipe, path or Path("The command line"), REMEDY)

    def card(self, kind: Kind, labels: LabelSpace) -> ModelCard:
        stage: Stage = getattr(self, kind)
        recipe = {key: getattr(stage, key) for key in ("steps", "batch", "views", "learning_rate")}
        recipe["seed"] = self.seed
        return ModelCard(kind, labels, stage.tokens, stage.architecture, stage.thresholds, recipe)


def _merge(base: Any, change: Any) -> Any:
    if isinstance(base, dict) and isinstance(change, dict):
        return base | {key: _merge(base.get(key), value) for key, value in change.items()}
    return change
