"""`spino fit`: the label generator, from a few labelled frames."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from numpy.random import Generator as Random

from spino_ros.core.card import ModelCard
from spino_ros.core.frame import Sample
from spino_ros.core.resize import Size
from spino_ros.core.team import Team
from spino_ros.data.dataset import Dataset
from spino_ros.data.files import claim, digest
from spino_ros.jobs.importing.convert import open_labels
from spino_ros.learn import paper
from spino_ros.learn.augment import Augmenter
from spino_ros.learn.census import Census
from spino_ros.learn.loop import Lesson, optimize
from spino_ros.learn.losses import generator_loss
from spino_ros.learn.optics import log_uniform
from spino_ros.learn.paste import Cutouts
from spino_ros.learn.recipe import Recipe, Stage
from spino_ros.learn.targets import boundary_targets, targets_at_stride
from spino_ros.learn.views import View, Viewer, ViewStream
from spino_ros.nets.generator import WINDOW
from spino_ros.nets.network import Network
from spino_ros.nets.weights import new_network
from spino_ros.runtime.model import Model

PROBE_BALANCE = 0.5


def fit(labels: Path | Dataset, output: Path, recipe: Recipe | None = None) -> Model:
    """Trains a generator into the folder `output`. Called again, it resumes."""
    recipe, dataset = recipe or Recipe(), open_labels(labels)
    card, samples, census = recipe.plan("generator", dataset)
    torch.manual_seed(recipe.seed)
    network, stage = new_network(card), recipe.generator
    claim(output, generator_job(dataset, card, stage))
    Model(output, card).write_ego(dataset)
    team = Team.here()
    seed = [recipe.seed, team.rank]
    if stage.architecture.adapter == "paper":
        lessons = paper.generator_lessons(network, samples, stage, seed)
    else:
        views = window_views(network, samples, census, stage, stage.views // team.size, seed)
        lessons = [generator_lesson(network, census, stage, [views])]
    return optimize(network, lessons, recipe.seed, output)


def generator_job(truth: Dataset, card: ModelCard, stage: Stage) -> str:
    """The same whether or not the outliner is at hand, so that a run resumes either way."""
    return digest(truth.fingerprint(), replace(card, architecture=stage.architecture))


def window_views(
    network: Network,
    samples: Sequence[Sample],
    census: Census,
    stage: Stage,
    count: int,
    seed: Sequence[int],
    kept: float = 0.2,
) -> ViewStream:
    """Views of one window's size, into which only these samples' cutouts are pasted."""
    cutouts = Cutouts(samples, census.shares, close_ups=0.12)
    augment = Augmenter(stage.augment, partial(_zoom, network.card), cutouts)
    targets = partial(targets_at_stride, census.weights(stage.balance), boundary_targets)
    side = WINDOW * stage.architecture.cell
    viewer = Viewer(network.backbone, augment, targets)
    return ViewStream(samples, viewer, (side, side), count, seed, kept)


def generator_lesson(
    network: Network, census: Census, stage: Stage, streams: Sequence[ViewStream]
) -> Lesson:
    def draw(step: int, slot: int, rng: Random) -> View:
        return streams[slot % len(streams)].draw(step / stage.steps, rng)

    loss = partial(generator_loss, torch.tensor(census.weights(PROBE_BALANCE)).float())
    return Lesson("generator", network.adapter, stage, draw, loss)


def _zoom(card: ModelCard, frame: Size, view: Size, rng: Random) -> float:
    """Covers the scales that the generator will look at, and a little more."""
    scales = card.architecture.scales
    finest = card.input_size(frame)[0] / frame[0]
    return finest * log_uniform(rng, 0.9 * min(scales), 1.3 * max(scales))
