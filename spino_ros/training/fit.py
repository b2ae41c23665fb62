"""`spino fit`: the label generator, from a few labelled frames."""

from pathlib import Path

import torch

from spino_ros.nets.weights import new_network
from spino_ros.runtime.model import Model
from spino_ros.system.files import claim_output
from spino_ros.training.loop import optimize
from spino_ros.training.methods import method_of
from spino_ros.training.plan import Plan


def fit(plan: Plan, output: Path) -> Model:
    """Trains a generator into the folder `output`. Called again, it resumes."""
    card, seed = plan.generator, plan.recipe.seed
    torch.manual_seed(seed)
    network = new_network(card)
    claim_output(output, plan.generator_job)
    Model(output, card).write_ego(plan.truth)
    return optimize(network, method_of(card).generator_tasks(network, plan), seed, output)
