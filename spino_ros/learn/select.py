"""`spino select`: the frames most worth labelling, ready for a labelling tool."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from spino_ros.core.draw import colorize, contact_sheet, overlay
from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Frame, Sample
from spino_ros.core.progress import progress
from spino_ros.core.resize import resize_image
from spino_ros.data.exports.prefill import write_prefill
from spino_ros.data.files import require_empty
from spino_ros.data.images import write_image
from spino_ros.data.sources import Source, as_source
from spino_ros.jobs.importing.convert import open_labels
from spino_ros.jobs.spread import clearest
from spino_ros.learn.coverage import cover
from spino_ros.learn.patches import Describer
from spino_ros.learn.recipe import Recipe
from spino_ros.runtime.segmenter import Segmenter

log = logging.getLogger(__name__)

CANDIDATES = 400
ALL_TOKENS, MOST_TOKENS = 300_000, 1500  # for all candidates together, and for one
SURE_NEED = 0.1  # the weight of a patch that the model is sure of, where the least sure has 1.1


def select(
    sources: Source | Sequence[Path],
    output: Path,
    count: int = 10,
    model: str | Path | None = None,
    labels: Sequence[Path] = (),
    recipe: Recipe | None = None,
) -> list[str]:
    """Writes `count` frames to `output`, and gives their names, the most useful first.

    They add to what the `labels` so far show, and are those that `model` is unsure of.
    """
    recipe, source = recipe or Recipe(), as_source(sources)
    require_empty(output)
    segmenter = Segmenter.load(model) if model else None
    rounds = [open_labels(path, segmenter.labels if segmenter else None) for path in labels]
    frames = progress(source, "Reading the frames", source.count())
    done = (sample.frame for dataset in rounds for sample in dataset)
    if not (names := clearest(frames, max(CANDIDATES, count), done)):
        raise SpinoError("The source has no frame that is not labelled yet: give more frames.")
    if len(names) < count:
        log.warning("Only %d frames are clear and differ from each other.", len(names))

    tokens = min(MOST_TOKENS, ALL_TOKENS // len(names), recipe.generator.tokens)
    describe = Describer(recipe.generator.architecture, tokens)
    candidates, needs = [], []
    for frame in progress(source.frames(set(names)), "Comparing the frames", len(names)):
        candidates.append(describe(frame))
        if segmenter:
            sureness = resize_image(segmenter(frame.rgb).confidence(), describe.grid(frame))
            needs.append(torch.from_numpy(SURE_NEED + 1 - sureness.ravel() / np.float32(255)))
    known = (describe(sample.frame) for dataset in rounds for sample in dataset)
    chosen = [names[index] for index in cover(candidates, count, known, needs, recipe.seed)]
    _write(output, sorted(source.frames(chosen), key=lambda f: chosen.index(f.name)), segmenter)
    return chosen


def _write(output: Path, frames: list[Frame], segmenter: Segmenter | None) -> None:
    """As PNG, which every tool shows the same way up."""
    for frame in frames:
        write_image(output / "images" / f"{frame.name}.png", frame.rgb)
    if segmenter:
        samples = [Sample(frame, segmenter(frame.rgb)) for frame in frames]
        write_prefill(output, samples, segmenter.labels)
        frames = [
            replace(s.frame, rgb=overlay(s.frame.rgb, colorize(s.panoptic, segmenter.labels)))
            for s in samples
        ]
    write_image(output / "contact_sheet.jpg", contact_sheet(frames))
