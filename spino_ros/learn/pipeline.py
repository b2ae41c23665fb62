"""`spino learn`: fit, segment and train in a row."""

import logging
from collections.abc import Sequence
from pathlib import Path

from spino_ros.core.errors import SpinoError
from spino_ros.core.progress import progress
from spino_ros.core.team import Team
from spino_ros.data.background import explain, has_background
from spino_ros.data.files import require_empty
from spino_ros.data.sources import Source, as_source
from spino_ros.jobs.importing.convert import open_labels
from spino_ros.jobs.report import REPORT, write_report
from spino_ros.jobs.segment import segment
from spino_ros.jobs.spread import spread
from spino_ros.learn.estimate import estimate_minutes
from spino_ros.learn.fit import fit
from spino_ros.learn.folds import cross_validate
from spino_ros.learn.recipe import Recipe
from spino_ros.learn.train import train
from spino_ros.runtime.model import Model, work_folder

log = logging.getLogger(__name__)


def learn(
    labels: Path, sources: Source | Sequence[Path], output: Path, recipe: Recipe | None = None
) -> Model:
    """Learns a student from a few labels and a recording. Called again, it resumes.

    The generator, the pseudo-labels and the report are in `<output>.work`.
    """
    recipe, truth, source = recipe or Recipe(), open_labels(labels), as_source(sources)
    work = work_folder(output)
    if not (work / "pseudo").exists():
        require_empty(output)  # now, and not after an hour's work
    frames = progress(source, "Reading the frames", source.count())
    chosen = spread(frames, recipe.frames, (sample.frame for sample in truth))
    if not chosen:
        raise SpinoError("Every frame of the recording is labelled already: give more frames.")
    minutes = estimate_minutes(recipe, truth, len(chosen))
    log.info(
        "Learning from %d labelled frames and %d others takes about %.0f min here, from the start.",
        *(len(truth), len(chosen), minutes),
    )
    log.info("%s", explain(has_background(truth, recipe.unlabelled)))
    generator = fit(truth, work / "generator", recipe)
    held_out = cross_validate(truth, work / "folds", recipe)
    pseudo = segment(generator.folder, source, work / "pseudo", only=set(chosen))
    student = train(truth, pseudo.folder, output, recipe)
    if Team.here().leads:
        write_report(work / REPORT, truth, held_out, pseudo, generator, student)
    return student
