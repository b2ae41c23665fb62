"""`spino train`: the student, from true labels and pseudo-labels."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import mode
from typing import cast

import numpy as np
import torch
from numpy.random import Generator as Rng

from spino_ros.core.errors import SpinoError
from spino_ros.core.resize import Size
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.sampling import even_indices
from spino_ros.export.onnx_export import export
from spino_ros.nets.fewshot import Decoder
from spino_ros.nets.student import Student
from spino_ros.nets.weights import new_network
from spino_ros.recipe import DecoderRecipe
from spino_ros.runtime.model import SEEN, Model
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.scene.novelty import REMEMBERED, grey_thumbnail
from spino_ros.system.distributed import RANK, on_first_rank
from spino_ros.system.files import claim_output, digest
from spino_ros.system.progress import progress
from spino_ros.teaching.episodes import episode_loss, episode_views, episodes
from spino_ros.training.loop import TrainingTask, batch_slots, optimize
from spino_ros.training.methods import method_of
from spino_ros.training.plan import Plan
from spino_ros.training.views import View, ViewStream, window_of

KEPT_VIEWS = 600  # in memory at a time
SIZES_READ = 25  # frames, of which the commonest size is the camera's


def train(plan: Plan, pseudo_folder: Path, output: Path) -> Model:
    """Trains a student into the folder `output`, and exports it. Called again, it resumes."""
    truth, pseudo, card = plan.truth, Dataset(pseudo_folder), plan.student
    if (truth.labels.names, truth.labels.things) != (pseudo.labels.names, pseudo.labels.things):
        raise SpinoError(
            f"{pseudo_folder} has other classes than the labels: "
            "make it with a generator fitted on those."
        )
    torch.manual_seed(plan.recipe.seed)
    student = cast(Student, new_network(card))
    claim_output(output, digest(truth.fingerprint(), pseudo.fingerprint(), card))
    Model(output, card).write_ego(truth)
    model = optimize(student, _tasks(student, plan, pseudo), plan.recipe.seed, output)
    if not on_first_rank(model.probe.exists):
        on_first_rank(lambda: export(output))
    if not on_first_rank((output / SEEN).exists):
        on_first_rank(lambda: _write_seen(model, truth, pseudo))
    return model


def camera_size(frames: Dataset) -> Size:
    return mode(frames[index].frame.size for index in even_indices(len(frames), SIZES_READ))


def decoder_task(decoder: Decoder, drawn: list[list[View]], recipe: DecoderRecipe) -> TrainingTask:
    """`drawn` has the real episodes, and the pseudo-episodes."""

    def draw(step: int, slot: int, rng: Rng) -> View:
        chosen = drawn[int(rng.random() < recipe.pseudo_share)]
        return chosen[rng.integers(len(chosen))]

    return TrainingTask("few-shot decoder", decoder, recipe, draw, episode_loss, input_key="cues")


def _tasks(student: Student, plan: Plan, pseudo: Dataset) -> Iterator[TrainingTask]:
    """The episodes are made only once the student is trained, since they hold its answers."""
    yield _student_task(student, plan, pseudo)
    student.adapter.eval()
    recipe, rng = plan.recipe.decoder, np.random.default_rng(plan.recipe.seed)
    size = student.card.input_size(pseudo[0].frame.size)
    views = episode_views(student, plan.truth, pseudo, size, recipe.frames, rng)
    drawn = episodes(student.decoder, *views, recipe.episodes, rng)
    yield decoder_task(student.decoder, drawn, recipe)


def _student_task(student: Student, plan: Plan, pseudo: Dataset) -> TrainingTask:
    recipe, stage, method = plan.recipe, plan.recipe.student, method_of(student.card)
    transform, camera = method.student_transform(student, plan), camera_size(pseudo)
    kinds, shares = zip(*method.STUDENT_VIEWS.items(), strict=True)
    true_slots = [slot == 0 and recipe.mixed_batches for slot in batch_slots(stage.batch)]

    @cache
    def stream(kind: int, true: bool) -> ViewStream:
        shape, multiple = kinds[kind]
        size = student.card.input_size(shape or camera, max(4, round(multiple * stage.tokens)))
        count = round(stage.views * shares[kind] * true_slots.count(true) / stage.batch)
        samples = plan.samples if true else plan.for_training(pseudo)
        seed, kept = [recipe.seed, kind, int(true), RANK], min(1, KEPT_VIEWS / stage.views)
        return ViewStream(samples, transform, size, count, seed, kept)

    def draw(step: int, slot: int, rng: Rng) -> View:
        kind = np.random.default_rng([recipe.seed, step]).choice(len(kinds), p=shares)
        view = stream(kind, slot == 0 and recipe.mixed_batches).draw(step / stage.steps, rng)
        whole = recipe.window == 1 or not transform.backbone
        return view if whole else window_of(view, recipe.window, rng)

    return TrainingTask("student", student.adapter, stage, draw, method.student_loss)


def _write_seen(model: Model, *datasets: Dataset) -> None:
    """Notes the frames that it has learned from, which the recorder will not take for new."""
    segmenter, embeddings, thumbnails = Segmenter(model), [], []
    most = REMEMBERED // len(datasets)
    chosen = [(frames, i) for frames in datasets for i in even_indices(len(frames), most)]
    for frames, index in progress(chosen, "Embedding the training frames", len(chosen)):
        embeddings.append(segmenter.segment(rgb := frames[index].frame.rgb).embedding)
        thumbnails.append(grey_thumbnail(rgb))
    model.write_seen(np.array(embeddings), np.array(thumbnails))
