"""`spino teach`: new classes from a few masks, as data beside an unchanged graph."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import cast

import numpy as np

from spino_ros.core.card import MOST_TAUGHT, ModelCard
from spino_ros.core.draw import distinct_color, preview
from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Frame
from spino_ros.core.labels import LabelSpace
from spino_ros.core.progress import progress
from spino_ros.data.dataset import Dataset
from spino_ros.data.files import Names, claim, digest, require_empty
from spino_ros.data.images import write_image
from spino_ros.data.sources import Source, as_source
from spino_ros.jobs.importing.convert import open_labels
from spino_ros.jobs.spread import spread
from spino_ros.learn.examples import views_of
from spino_ros.learn.summary import summarise
from spino_ros.nets.device import placement
from spino_ros.nets.student import Student
from spino_ros.nets.weights import load_network
from spino_ros.runtime.first_use import with_graph
from spino_ros.runtime.model import Model, work_folder
from spino_ros.runtime.segmenter import Segmenter

log = logging.getLogger(__name__)

MOST_FRAMES, ALL_VIEWS, MOST_VIEWS = 200, 100, 8  # views of all frames together, and of one
LEAST_TOKENS = 0.5  # that a class's largest example covers
PREVIEWS, FURTHER_FRAMES = "previews", 20


def teach(
    name: str | Path,
    examples: Path | Dataset,
    output: Path,
    further: Source | Sequence[Path] = (),
    classes: Path | None = None,
) -> Model:
    """Writes a copy of the model that also knows the classes drawn in `examples`.

    What it finds on them, and on `further` frames, is drawn into `<output>.work/previews`.
    """
    base, truth = Model.open(name), open_labels(examples, classes=classes)
    if base.card.kind != "student":
        raise SpinoError(f"{name} is a generator: teach the student, or add the class to `learn`.")
    if output.resolve() == base.folder.resolve():
        raise SpinoError(f"{output} is the model that is taught: choose another output.")
    drawn, job = _new_classes(base.card, truth), digest(base.fingerprint(), truth.fingerprint())
    require_empty(output, job)
    require_empty(previews := work_folder(output) / PREVIEWS, PREVIEWS)
    others: Iterable[Frame] = ()
    if further:
        others = (source := as_source(further)).frames(set(spread(source, FURTHER_FRAMES)))

    known, summaries = base.card.classes, _summaries(base, truth, drawn)
    new = [truth.labels[label] for label in drawn]
    colors = {category.color for category in known.classes}
    new = [
        replace(c, color=distinct_color(number)) if c.color in colors else c
        for number, c in enumerate(new, len(known) + 1)
    ]
    taught = known.joined(LabelSpace(tuple(new))).classes[len(base.card.labels) :]
    model = with_graph(base).copy_taught(output, job, taught, summaries)

    claim(previews, PREVIEWS)
    for earlier in previews.glob("*.jpg"):
        earlier.unlink()
    segmenter, names = Segmenter(model), Names()
    for frame in chain((sample.frame for sample in truth), others):
        path = previews / f"{names.take(frame.name)}.jpg"
        write_image(path, preview(frame.rgb, segmenter(frame.rgb), segmenter.labels))
    return model


def _new_classes(card: ModelCard, truth: Dataset) -> list[int]:
    """The labels that are drawn, if they can all be taught."""
    if len(truth) > MOST_FRAMES:
        raise SpinoError(f"There are {len(truth)} frames: give {MOST_FRAMES} at most, or `learn`.")
    largest = np.zeros(len(truth.labels))
    for found in map(truth.panoptic, range(len(truth))):
        areas = np.bincount(found.ids.ravel(), minlength=len(found.segments) + 1)[1:]
        labels = np.array([segment.label for segment in found.segments], int)
        np.maximum.at(largest, labels, areas / found.ids.size)
    if not (drawn := np.flatnonzero(largest).tolist()):
        raise SpinoError("The examples' masks are empty: draw every instance of the new class.")
    for label, name in enumerate(truth.labels.names):
        if label not in drawn:
            if name not in card.classes:
                log.warning("%s is not taught, since its masks are empty: draw it.", name)
        elif name in card.classes:
            raise SpinoError(
                f"The model knows {name!r} already: draw only new classes, or rename this one. "
                "To teach a class anew, start from the model before it."
            )
        elif (tokens := largest[label] * card.tokens) < LEAST_TOKENS:
            raise SpinoError(
                f"{name!r} is too small to learn: add a frame that shows it "
                f"{np.ceil(np.sqrt(LEAST_TOKENS / tokens)):.0f} times as wide, from closer up."
            )
    if len(card.taught) + len(drawn) > MOST_TAUGHT:
        raise SpinoError(
            f"That makes {len(card.taught) + len(drawn)} taught classes, and a model holds "
            f"{MOST_TAUGHT}: add them to the labels, and `learn` again."
        )
    return drawn


def _summaries(model: Model, truth: Dataset, drawn: list[int]) -> np.ndarray:
    student, rng = cast(Student, load_network(model.card, model.weights)), np.random.default_rng(0)
    familiar, count = student.decoder.familiar.clone(), min(MOST_VIEWS, ALL_VIEWS // len(truth))
    student.freeze(*placement())
    frames = [
        views_of(student, sample, model.card.input_size(sample.frame.size), count, rng)
        for sample in progress(truth, "Looking at the examples", len(truth))
    ]
    return np.stack([summarise(frames, label, familiar, rng).numpy() for label in drawn])
