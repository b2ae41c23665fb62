"""The thresholds, and the way to part things, that do best on the held-out frames."""

import logging
from dataclasses import field, replace
from functools import cache
from typing import Literal

from pydantic.dataclasses import dataclass

from spino_ros.core.card import ModelCard, Thresholds
from spino_ros.core.panoptic import Panoptic
from spino_ros.recipe import Recipe
from spino_ros.training.validation.held_out import HeldOut

log = logging.getLogger(__name__)

Parting = Literal["boundaries", "sam", "mask head"]
CANDIDATES = {
    "stuff_score": ("stuff", (0.35, 0.65)),
    "thing_score": ("things", (0.35, 0.65, 0.8)),
    "split": ("things", (0.25, 0.7, 1.0)),
}
"""For each threshold: the classes that judge it, and the values to try beside the default."""
MARGIN = 1.0  # of PQ: a few frames cannot show a smaller gain


@dataclass(frozen=True)
class Choice:
    thresholds: Thresholds
    parting: Parting
    qualities: dict[Parting, float] = field(default_factory=dict)
    """The things' PQ for each way that was tried."""

    @staticmethod
    def of(card: ModelCard) -> "Choice":
        """The one that a generator was made with."""
        way: Parting = "sam" if card.architecture.outliner else "boundaries"
        return Choice(card.thresholds, "mask head" if card.crowds else way)

    def applied(self, card: ModelCard) -> ModelCard:
        """Where the student's own head wins, it must learn no instances from the generator."""
        outliner = card.architecture.outliner if self.parting == "sam" else None
        shape, crowds = replace(card.architecture, outliner=outliner), self.parting == "mask head"
        return replace(card, architecture=shape, thresholds=self.thresholds, crowds=crowds)


def choose(card: ModelCard, held_out: HeldOut) -> tuple[Choice, list[Panoptic]]:
    """Also gives the held-out frames' predictions under that choice."""
    limits = _best_thresholds(card, held_out)
    choices = [Choice(limits, "boundaries")]
    if card.architecture.outliner:  # whose masks need the boundaries as they are
        choices.append(Choice(replace(limits, split=card.thresholds.split), "sam"))
    if held_out.has_masks():
        choices.append(Choice(limits, "mask head"))

    found = {c.parting: held_out.fused(c.applied(card), c.parting == "mask head") for c in choices}
    qualities = {way: held_out.scores(one)["things"]["PQ"] or 0.0 for way, one in found.items()}
    best = choices[0]
    for choice in choices[1:]:
        if qualities[choice.parting] >= qualities[best.parting] + MARGIN:
            best = choice
    if len(choices) > 1:
        tried = ", ".join(f"{quality:.0f} by {way}" for way, quality in qualities.items())
        log.info("Held-out things have a PQ of %s. They will be parted by %s.", tried, best.parting)
    return replace(best, qualities=qualities), found[best.parting]


def _best_thresholds(card: ModelCard, held_out: HeldOut) -> Thresholds:
    """One after the other. A threshold that the user has set stays."""

    @cache
    def scores(limits: Thresholds) -> dict[str, dict[str, float | None]]:
        return held_out.scores(held_out.fused(Choice(limits, "boundaries").applied(card)))

    best, default = card.thresholds, Recipe().generator.thresholds
    for name, (kind, values) in CANDIDATES.items():
        if getattr(best, name) == getattr(default, name) and scores(best)[kind]["PQ"] is not None:
            tried = {one: scores(one)[kind]["PQ"] or 0 for one in _varied(best, name, values)}
            tried[best] = (scores(best)[kind]["PQ"] or 0) + MARGIN
            best = max(tried, key=tried.__getitem__)
    return best


def _varied(limits: Thresholds, name: str, values: tuple[float, ...]) -> list[Thresholds]:
    return [replace(limits, **{name: value}) for value in values]
