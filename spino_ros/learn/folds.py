"""Scores without a validation set: each labelled frame, segmented by heads that never saw it."""

from dataclasses import replace
from pathlib import Path

import torch

from spino_ros.core.frame import Sample
from spino_ros.core.team import Team, wait_until
from spino_ros.data.dataset import INDEX, Dataset
from spino_ros.data.dataset_writer import DatasetWriter
from spino_ros.data.files import claim
from spino_ros.jobs.spread import evenly
from spino_ros.learn.fit import generator_job, generator_lesson, window_views
from spino_ros.learn.loop import launched, optimize
from spino_ros.learn.recipe import Recipe
from spino_ros.nets.device import placement
from spino_ros.nets.generator import Generator
from spino_ros.runtime.segmenter import Segmenter

FOLDS, MOST_FRAMES = 3, 30
SHORTER = 0.25  # of the generator's steps and views


def cross_validate(truth: Dataset, output: Path, recipe: Recipe) -> Dataset | None:
    """The held-out predictions, each named by its frame's index in `truth`.

    A single frame has none, and the paper's recipe is too slow for them.
    """
    stage, team = recipe.generator, Team.here()
    if len(truth) < 2 or stage.architecture.adapter == "paper":
        return None
    card, samples, census = recipe.plan("generator", truth)
    claim(output, generator_job(truth, card, stage))
    if launched().broadcast((output / INDEX).exists()):
        return Dataset(output)
    chosen = evenly(len(truth), MOST_FRAMES)
    folds = [chosen[fold::FOLDS] for fold in range(min(FOLDS, len(chosen)))]
    stage = replace(stage, steps=max(1, round(SHORTER * stage.steps)))

    # A fold's views and their features are made once, and serve to fit all the other folds.
    viewing, count = Generator(card), round(SHORTER * stage.views / len(folds) / team.size)
    viewing.backbone.place(launched().device, placement()[1])
    streams = [
        window_views(
            viewing, [samples[i] for i in fold], census, stage, count, [number, team.rank], 1
        )
        for number, fold in enumerate(folds)
    ]
    writer = DatasetWriter(output, truth.labels)
    for number, fold in enumerate(folds):
        torch.manual_seed(recipe.seed)
        network, others = Generator(card), streams[:number] + streams[number + 1 :]
        lesson = replace(
            generator_lesson(network, census, stage, others), title=f"fold {number + 1}"
        )
        model = optimize(network, [lesson], recipe.seed, output / f"generator{number}")
        if team.leads:
            segmenter = Segmenter(model)
            for index in (index for index in fold if not writer.has(str(index))):
                frame = replace(truth[index].frame, name=str(index))
                writer.add(Sample(frame, segmenter(frame.rgb)))
    if team.leads:
        writer.finish([str(index) for fold in folds for index in fold])
    wait_until((output / INDEX).exists)
    return Dataset(output)
