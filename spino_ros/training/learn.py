"""`spino learn`: from a few labels and a recording to a model."""

import logging
from collections.abc import Sequence
from pathlib import Path

from spino_ros.core.errors import SpinoError
from spino_ros.data.sampling import sample_evenly
from spino_ros.data.sources import Source, as_source
from spino_ros.evaluation.report import REPORT, write_report
from spino_ros.recipe import Recipe
from spino_ros.runtime.model import Model, work_folder
from spino_ros.runtime.segment import segment
from spino_ros.system.distributed import on_first_rank
from spino_ros.system.files import require_empty
from spino_ros.system.progress import progress
from spino_ros.training.estimate import estimate_minutes
from spino_ros.training.fit import FOLDS, fit_generator
from spino_ros.training.plan import Plan
from spino_ros.training.train import train
from spino_ros.training.validation.cross_validation import cross_validate

log = logging.getLogger(__name__)


def learn(
    labels: Path, sources: Source | Sequence[Path], output: Path, recipe: Recipe | None = None
) -> Model:
    """Called again, it resumes. The generator, pseudo-labels and report are in `<output>.work`."""
    source, work = as_source(sources), work_folder(output)
    if not (work / "pseudo").exists():
        require_empty(output)  # now, and not after an hour's work
    plan = Plan(labels, recipe)
    frames = _frames_to_label(source, plan)
    choice, held_out = cross_validate(plan, work / FOLDS)
    generator = fit_generator(plan, work / "generator", choice)
    pseudo = segment(generator.folder, source, work / "pseudo", only=frames)
    student = train(plan, pseudo.folder, output)
    on_first_rank(
        lambda: write_report(work / REPORT, plan.truth, held_out, pseudo, generator, student)
    )
    return student


def _frames_to_label(source: Source, plan: Plan) -> set[str]:
    frames = progress(source, "Reading the frames", source.count())
    chosen = sample_evenly(frames, plan.recipe.frames, (sample.frame for sample in plan.truth))
    if not chosen:
        raise SpinoError("Every frame of the recording is labelled already: give more frames.")
    log.info(
        "Learning from %d labelled frames and %d others takes about %.0f min here, from the start.",
        *(len(plan.truth), len(chosen), estimate_minutes(plan, len(chosen))),
    )
    return set(chosen)
