"""Starting a student from the adapter of another, which has seen far more objects."""

import logging
from dataclasses import replace

from spino_ros.core.card import Architecture
from spino_ros.nets.student import Student
from spino_ros.nets.weights import load_network
from spino_ros.recipe import Recipe
from spino_ros.runtime.model import Model

log = logging.getLogger(__name__)

CLASSIFIER = "heads.0.1.", "coarse_classes."  # the last layers of the semantic head


def pretrained_model(recipe: Recipe) -> Model | None:
    """The one that the recipe names, if the student has the same layers."""
    if not recipe.pretrained:
        return None
    model = Model.open(recipe.pretrained)
    if model.card.kind == "student" and _layers(model.card.architecture) == _layers(
        recipe.student.architecture
    ):
        return model
    log.info("The student starts from scratch, since its layers are not %s's.", recipe.pretrained)
    return None


def start_from(student: Student, model: Model) -> None:
    """Takes the adapter and the few-shot decoder. Other classes get a new classifier."""
    source = load_network(model.card, model.weights)
    weights = source.adapter.state_dict()
    if (model.card.labels.names, model.card.things) != (
        student.card.labels.names,
        student.card.things,
    ):
        new = student.adapter.state_dict()
        weights |= {name: new[name] for name in new if name.startswith(CLASSIFIER)}
    student.adapter.load_state_dict(weights)
    student.decoder.load_state_dict(source.get_submodule("decoder").state_dict())


def _layers(architecture: Architecture) -> Architecture:
    return replace(architecture, temperature=1, centres=1)
