"""`spino train`: the student, from true labels and pseudo-labels."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from statistics import mode
from typing import cast

import numpy as np
import torch
from numpy.random import Generator

from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Sample
from spino_ros.core.novelty import REMEMBERED, grey_thumbnail
from spino_ros.core.progress import progress
from spino_ros.core.resize import Size
from spino_ros.core.team import Team, wait_until
from spino_ros.data.dataset import Dataset
from spino_ros.data.files import claim, digest
from spino_ros.jobs.importing.convert import open_labels
from spino_ros.jobs.spread import evenly
from spino_ros.learn import paper
from spino_ros.learn.augment import Augmenter
from spino_ros.learn.census import Census, as_learned
from spino_ros.learn.episodes import decoder_lesson
from spino_ros.learn.export import export
from spino_ros.learn.loop import Lesson, optimize
from spino_ros.learn.losses import student_loss
from spino_ros.learn.optics import log_uniform
from spino_ros.learn.paste import Cutouts
from spino_ros.learn.recipe import Recipe
from spino_ros.learn.targets import centre_targets, targets_at_stride
from spino_ros.learn.views import View, Viewer, ViewStream, window_of
from spino_ros.nets.network import Network
from spino_ros.nets.student import Student
from spino_ros.nets.weights import new_network
from spino_ros.runtime.model import SEEN, Model
from spino_ros.runtime.segmenter import Segmenter

VIEWS: dict[tuple[Size | None, float], float] = {
    (None, 1): 0.55,
    (None, 0.5): 0.08,
    (None, 2): 0.1,
    ((9, 16), 1): 0.11,
    ((3, 4), 1): 0.12,
    ((4, 3), 1): 0.04,
}
"""Shares of the steps, by shape and multiple of the token budget. None is the user's camera."""
ZOOMS = {(0.9, 1.35): 0.72, (1.35, 2): 0.14, (2, 5): 0.14}
"""Shares of the views, by multiple of the scale at which the frame just fills the view."""
KEPT = 600  # views are in memory at a time
SIZES_READ = 25  # frames, of which the commonest size is the camera's


def train(
    labels: Path | Dataset, pseudo: Path, output: Path, recipe: Recipe | None = None
) -> Model:
    """Trains a student into the folder `output`, and exports it. Called again, it resumes."""
    recipe, truth, guesses = recipe or Recipe(), open_labels(labels), Dataset(pseudo)
    if (truth.labels.names, truth.labels.things) != (guesses.labels.names, guesses.labels.things):
        raise SpinoError(
            f"{pseudo} has other classes than the labels: make it with a generator fitted on those."
        )
    card, samples, census = recipe.plan("student", truth)
    torch.manual_seed(recipe.seed)
    network = new_network(card)
    claim(output, digest(truth.fingerprint(), guesses.fingerprint(), card))
    Model(output, card).write_ego(truth)
    frames = samples, as_learned(guesses, card)
    lessons = [
        _lesson(network, *frames, census, recipe),
        decoder_lesson(cast(Student, network), truth, guesses, recipe.decoder, recipe.seed),
    ]
    model = optimize(network, lessons, recipe.seed, output)
    if Team.here().leads and not model.probe.exists():
        export(output)
    if Team.here().leads and not (output / SEEN).exists():
        _remember(model, truth, guesses)
    wait_until((output / SEEN).exists)
    return model


def _remember(model: Model, *datasets: Dataset) -> None:
    """Notes the frames that it has learned from, which the recorder will not take for new."""
    segmenter, embeddings, thumbnails = Segmenter(model), [], []
    chosen = [(d, index) for d in datasets for index in evenly(len(d), REMEMBERED // len(datasets))]
    for dataset, index in progress(chosen, "Noting the training frames", len(chosen)):
        rgb = dataset[index].frame.rgb
        embeddings.append(segmenter.segment(rgb).embedding)
        thumbnails.append(grey_thumbnail(rgb))
    model.write_seen(np.array(embeddings), np.array(thumbnails))


def _lesson(
    network: Network,
    truth: Sequence[Sample],
    guesses: Sequence[Sample],
    census: Census,
    recipe: Recipe,
) -> Lesson:
    stage, team = recipe.student, Team.here()
    camera = mode(guesses[index].frame.size for index in evenly(len(guesses), SIZES_READ))
    if stage.architecture.adapter == "paper":
        viewer, loss, mix = paper.student_viewer(stage), paper.student_loss, {(None, 1): 1.0}
    else:
        augment = Augmenter(stage.augment, _zoom, Cutouts(truth, census.shares, close_ups=0.2))
        targets = partial(targets_at_stride, census.weights(stage.balance), centre_targets)
        viewer, loss, mix = Viewer(network.backbone, augment, targets), student_loss, VIEWS  # type: ignore[assignment]
    kinds, true_slots = (
        list(mix),
        [slot == 0 and recipe.mixed_batches for slot in team.slots(stage.batch)],
    )

    @cache
    def stream(kind: int, true: bool) -> ViewStream:
        (shape, multiple), share = kinds[kind], mix[kinds[kind]]
        size = network.card.input_size(shape or camera, max(4, round(multiple * stage.tokens)))
        count = round(stage.views * share * true_slots.count(true) / stage.batch)
        seed = [recipe.seed, kind, int(true), team.rank]
        kept = min(1, KEPT / stage.views)
        return ViewStream(truth if true else guesses, viewer, size, count, seed, kept)

    def draw(step: int, slot: int, rng: Generator) -> View:
        kind = np.random.default_rng([recipe.seed, step]).choice(len(mix), p=[*mix.values()])
        view = stream(kind, slot == 0 and recipe.mixed_batches).draw(step / stage.steps, rng)
        return (
            window_of(view, recipe.window, rng) if viewer.backbone and recipe.window < 1 else view
        )

    return Lesson("student", network.adapter, stage, draw, loss)


def _zoom(frame: Size, view: Size, rng: Generator) -> float:
    low, high = rng.choice(list(ZOOMS), p=list(ZOOMS.values()))
    return max(view[0] / frame[0], view[1] / frame[1]) * log_uniform(rng, low, high)
