"""How the networks are trained: our `default` way, or the `paper`'s. Both have the same names."""

from types import ModuleType

from spino_ros.core.card import ModelCard
from spino_ros.training.methods import default, paper


def method_of(card: ModelCard) -> ModuleType:
    return paper if card.architecture.adapter == "paper" else default
