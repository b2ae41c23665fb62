"""Reading older models.

Format 4 has no `duplicate`, `wholeness` or `claim`. Format 3 has no `drivable`, `labelled` or
calibration either, format 2 no `instances`, and format 1 no `centres` or `seen.npz`.
"""

from typing import Any

from spino_ros.core.card import FORMAT, ModelCard
from spino_ros.system.files import digest


def upgraded(card: Any) -> Any:
    """A stored card, as the current format has it. One that is malformed stays so."""
    match card:
        case {"format": 1, "architecture": dict(architecture)}:
            centres = _centres(architecture.get("adapter"))
            return card | {"format": FORMAT, "architecture": {"centres": centres, **architecture}}
        case {"format": 2 | 3 | 4}:
            return card | {"format": FORMAT}
    return card


def format_1_digest(card: ModelCard) -> str | None:
    """What a probe of format 1 holds of this card. It names no temperature of 1."""
    shape, parts = card.architecture, [card.tokens, card.things, card.thresholds.in_graph()]
    if shape.centres != _centres(shape.adapter):
        return None
    return digest(*parts, card.areas, *{shape.temperature} - {1})


def _centres(adapter: object) -> int:
    return 200 if adapter == "paper" else 64
