"""`spino teach`: new classes from a few masks, as data beside an unchanged graph."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import cast

import numpy as np

from spino_ros.core.card import MAX_TAUGHT, ModelCard
from spino_ros.core.drawing import distinct_color, preview
from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Frame
from spino_ros.core.labels import Category, LabelSpace
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.images import write_image
from spino_ros.data.sampling import sample_evenly
from spino_ros.data.sources import Source, as_source
from spino_ros.labelling.importing.importer import open_labels
from spino_ros.nets.device import placement
from spino_ros.nets.student import Student
from spino_ros.nets.weights import load_network
from spino_ros.runtime.first_use import ensure_exported
from spino_ros.runtime.model import Model, work_folder
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.system.files import Names, claim_output, digest, require_empty
from spino_ros.system.progress import progress
from spino_ros.teaching.summary import summarise
from spino_ros.teaching.view_features import view_features

log = logging.getLogger(__name__)

MAX_FRAMES, ALL_VIEWS, MAX_VIEWS = 200, 100, 8  # views of all frames together, and of one
MIN_TOKENS = 0.5  # that a class's largest example covers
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
    if output.resolve() == base.folder.resolve():
        raise SpinoError(f"{output} is the model that is taught: choose another output.")
    drawn, job = _new_classes(base, truth), digest(base.fingerprint(), truth.fingerprint())
    require_empty(output, job)
    require_empty(previews := work_folder(output) / PREVIEWS, PREVIEWS)
    source = as_source(further)
    others = source.frames(set(sample_evenly(source, FURTHER_FRAMES)))

    summaries = _summaries(base, truth, drawn)
    taught = _taught_classes(base.card, [truth.labels[label] for label in drawn])
    model = ensure_exported(base).copy_taught(output, job, taught, summaries)
    _write_previews(previews, Segmenter(model), chain((s.frame for s in truth), others))
    return model


def _taught_classes(card: ModelCard, new: list[Category]) -> tuple[Category, ...]:
    """The earlier ones and then the new, in colours that no other class has."""
    colors = {category.color for category in card.classes.classes}
    new = [
        replace(c, color=distinct_color(number)) if c.color in colors else c
        for number, c in enumerate(new, len(card.classes) + 1)
    ]
    return card.classes.joined(LabelSpace(tuple(new))).classes[len(card.labels) :]


def _write_previews(folder: Path, segmenter: Segmenter, frames: Iterable[Frame]) -> None:
    claim_output(folder, PREVIEWS)
    for earlier in folder.glob("*.jpg"):
        earlier.unlink()
    names = Names()
    for frame in frames:
        picture = preview(frame.rgb, segmenter(frame.rgb), segmenter.labels)
        write_image(folder / f"{names.take(frame.name)}.jpg", picture)


def _new_classes(model: Model, truth: Dataset) -> list[int]:
    """The labels that are drawn, if they can all be taught."""
    if (card := model.card).kind != "student":
        raise SpinoError(f"{model.folder} is a generator: teach the student, or `learn` the class.")
    if len(truth) > MAX_FRAMES:
        raise SpinoError(f"There are {len(truth)} frames: give {MAX_FRAMES} at most, or `learn`.")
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
        elif (tokens := largest[label] * card.tokens) < MIN_TOKENS:
            raise SpinoError(
                f"{name!r} is too small to learn: add a frame that shows it "
                f"{np.ceil(np.sqrt(MIN_TOKENS / tokens)):.0f} times as wide, from closer up."
            )
    if len(card.taught) + len(drawn) > MAX_TAUGHT:
        raise SpinoError(
            f"That makes {len(card.taught) + len(drawn)} taught classes, and a model holds "
            f"{MAX_TAUGHT}: add them to the labels, and `learn` again."
        )
    return drawn


def _summaries(model: Model, truth: Dataset, drawn: list[int]) -> np.ndarray:
    student, rng = cast(Student, load_network(model.card, model.weights)), np.random.default_rng(0)
    negative_bank = student.decoder.negative_bank.clone()
    count = min(MAX_VIEWS, ALL_VIEWS // len(truth))
    student.freeze(*placement())
    frames = [
        view_features(student, sample, model.card.input_size(sample.frame.size), count, rng)
        for sample in progress(truth, "Looking at the examples", len(truth))
    ]
    return np.stack([summarise(frames, label, negative_bank, rng).numpy() for label in drawn])
