"""Scores without a validation set: each labelled frame, segmented by heads that never saw it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from spino_ros.core.frame import Sample
from spino_ros.data.datasets.dataset import INDEX, Dataset
from spino_ros.data.datasets.writer import DatasetWriter
from spino_ros.data.sampling import even_indices
from spino_ros.nets.device import placement
from spino_ros.nets.weights import new_network
from spino_ros.runtime.model import Model
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.system.distributed import RANKS, on_first_rank
from spino_ros.system.files import claim_output
from spino_ros.training.loop import get_fabric, optimize
from spino_ros.training.methods import method_of
from spino_ros.training.methods.default import FOLD_SHARE, generator_task, window_views
from spino_ros.training.plan import Plan

MAX_FRAMES = 30


def cross_validate(plan: Plan, output: Path) -> Dataset | None:
    """The held-out predictions, each named by its frame's index in the labels, if there are any."""
    chosen, card, seed = even_indices(len(plan.truth), MAX_FRAMES), plan.generator, plan.recipe.seed
    if (count := min(method_of(card).FOLDS, len(chosen))) < 2:
        return None
    device, stage = get_fabric().device, plan.recipe.generator.shortened(FOLD_SHARE)
    claim_output(output, plan.generator_job)
    if on_first_rank((output / INDEX).exists):
        return Dataset(output)

    # A fold's views and their features are made once, and serve to fit all the other folds.
    folds, viewing = [chosen[fold::count] for fold in range(count)], new_network(card)
    viewing.backbone.place(device, placement()[1])
    views, writer = round(stage.views / count / RANKS), DatasetWriter(output, plan.truth.labels)
    streams = [
        window_views(viewing, plan, [plan.samples[i] for i in fold], views, number, kept=1)
        for number, fold in enumerate(folds)
    ]
    for number, fold in enumerate(folds):
        torch.manual_seed(seed)
        network, others = new_network(card), streams[:number] + streams[number + 1 :]
        title = f"generator for cross-validation {number + 1} of {count}"
        task = generator_task(title, network, plan, stage, others)
        model = optimize(network, [task], seed, output / f"generator{number}")
        on_first_rank(partial(_predict, model, plan.truth, fold, writer))
    on_first_rank(lambda: writer.finish([str(index) for fold in folds for index in fold]))
    return Dataset(output)


def _predict(model: Model, truth: Dataset, fold: list[int], writer: DatasetWriter) -> None:
    segmenter = Segmenter(model)
    for index in (index for index in fold if not writer.has(str(index))):
        frame = replace(truth[index].frame, name=str(index))
        writer.add(Sample(frame, segmenter(frame.rgb)))
