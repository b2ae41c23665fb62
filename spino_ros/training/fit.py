"""`spino fit`: the label generator, from a few labelled frames."""

from pathlib import Path

import torch

from spino_ros.nets.weights import load_network, new_network
from spino_ros.runtime.model import Model, work_folder
from spino_ros.system.files import claim_output
from spino_ros.training.methods import method_of
from spino_ros.training.optimization.loop import optimize
from spino_ros.training.plan import Plan
from spino_ros.training.validation.choice import Choice
from spino_ros.training.validation.cross_validation import cross_validate

FOLDS, GENERATOR = "folds", "generator"  # in a work folder


def fit(plan: Plan, output: Path) -> Model:
    """Trains a generator into the folder `output`. Called again, it resumes.

    Cross-validation chooses its settings first, in `<output>.work`.
    """
    claim_output(output, plan.generator_job)
    choice, _ = cross_validate(plan, work_folder(output) / FOLDS)
    return fit_generator(plan, output, choice)


def fit_generator(
    plan: Plan, output: Path, choice: Choice | None = None, start: Model | None = None
) -> Model:
    """Without a choice, it has the recipe's settings. `start` has the same layers and classes."""
    card, seed = choice.applied(plan.generator) if choice else plan.generator, plan.recipe.seed
    torch.manual_seed(seed)
    network = load_network(card, start.weights) if start else new_network(card)
    claim_output(output, plan.generator_job)
    Model(output, card).write_ego(plan.truth)
    return optimize(network, method_of(card).generator_tasks(network, plan), seed, output)
