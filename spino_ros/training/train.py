"""`spino train`: the student, from true labels and pseudo-labels."""

from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np
import torch
from numpy.random import Generator as Rng

from spino_ros.core.errors import SpinoError
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.sampling import even_indices
from spino_ros.export.calibration import CALIBRATION_FRAMES
from spino_ros.export.onnx_export import export
from spino_ros.nets.fewshot import Decoder
from spino_ros.nets.student import Student
from spino_ros.nets.weights import new_network
from spino_ros.recipe import DecoderRecipe
from spino_ros.runtime.model import SEEN, Model
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.scene.novelty import REMEMBERED, grey_thumbnail
from spino_ros.system.distributed import on_first_rank
from spino_ros.system.files import claim_output, digest
from spino_ros.system.progress import progress
from spino_ros.teaching.episodes import episode_loss, episode_views, episodes
from spino_ros.teaching.summary import build_negative_bank
from spino_ros.teaching.view_features import view_features
from spino_ros.training.optimization.batches import TrainingTask
from spino_ros.training.optimization.loop import optimize
from spino_ros.training.optimization.views import View
from spino_ros.training.plan import Plan
from spino_ros.training.pretrained import start_from
from spino_ros.training.student_task import camera_size, student_task

BANK_FRAMES, BANK_VIEWS = 20, 3  # of the labels and of the recording each; and of a frame


def train(plan: Plan, pseudo_folder: Path | None, output: Path) -> Model:
    """Trains a student into the folder `output`, and exports it. Called again, it resumes."""
    pseudo = Dataset(pseudo_folder) if pseudo_folder else plan.truth
    model, datasets = train_student(plan, pseudo, output), [*dict.fromkeys([plan.truth, pseudo])]
    if not on_first_rank(model.probe.exists):
        share = CALIBRATION_FRAMES // len(datasets)
        frames = [one[i].frame.rgb for one in datasets for i in even_indices(len(one), share)]
        on_first_rank(lambda: export(output, frames=frames))
    if not on_first_rank((output / SEEN).exists):
        on_first_rank(lambda: _write_seen(model, *datasets))
    return model


def train_student(plan: Plan, pseudo: Dataset, output: Path) -> Model:
    """It has no graph yet."""
    truth, card = plan.truth, plan.student
    if (truth.labels.names, truth.labels.things) != (pseudo.labels.names, pseudo.labels.things):
        raise SpinoError(
            f"{pseudo.folder} has other classes than the labels: "
            "make it with a generator fitted on those."
        )
    torch.manual_seed(plan.recipe.seed)
    student = cast(Student, new_network(card))
    inputs = *dict.fromkeys([truth, pseudo]), plan.extra, plan.pretrained
    claim_output(output, digest(card, *(one.fingerprint() for one in inputs if one)))
    if plan.pretrained:
        start_from(student, plan.pretrained)
    Model(output, card).write_ego(truth)
    return optimize(student, _tasks(student, plan, pseudo), plan.recipe.seed, output)


def decoder_task(decoder: Decoder, drawn: list[list[View]], recipe: DecoderRecipe) -> TrainingTask:
    """`drawn` has the real episodes, and the pseudo-episodes."""

    def draw(step: int, slot: int, rng: Rng) -> View:
        chosen = drawn[int(rng.random() < recipe.pseudo_share)]
        return chosen[rng.integers(len(chosen))]

    return TrainingTask("few-shot decoder", decoder, recipe, draw, episode_loss, input_key="cues")


def _tasks(student: Student, plan: Plan, pseudo: Dataset) -> Iterator[TrainingTask]:
    """All that serves `teach` comes once the student is trained, since it holds its answers."""
    camera = camera_size(pseudo)
    yield student_task(student, plan, pseudo, camera)
    student.adapter.eval()
    recipe, rng = plan.recipe.decoder, np.random.default_rng(plan.recipe.seed)
    size = student.card.input_size(camera)
    frames = (one[i] for one in (plan.truth, pseudo) for i in even_indices(len(one), BANK_FRAMES))
    typical = [v for frame in frames for v in view_features(student, frame, size, BANK_VIEWS, rng)]
    student.decoder.negative_bank.copy_(build_negative_bank(typical, rng))
    if not plan.pretrained:
        views = episode_views(student, plan.truth, pseudo, size, recipe.frames, rng)
        yield decoder_task(student.decoder, episodes(*views, recipe.episodes, rng), recipe)


def _write_seen(model: Model, *datasets: Dataset) -> None:
    """Notes the frames that it has learned from, which the recorder will not take for new."""
    segmenter, embeddings, thumbnails = Segmenter(model), [], []
    most = REMEMBERED // len(datasets)
    chosen = [(frames, i) for frames in datasets for i in even_indices(len(frames), most)]
    # By shape, since each change of it may compile an engine.
    chosen.sort(key=lambda one: segmenter.input_size(one[0].panoptic(one[1]).size))
    for frames, index in progress(chosen, "Embedding the training frames", len(chosen)):
        embeddings.append(segmenter.segment(rgb := frames[index].frame.rgb).embedding)
        thumbnails.append(grey_thumbnail(rgb))
    model.write_seen(np.array(embeddings), np.array(thumbnails))
