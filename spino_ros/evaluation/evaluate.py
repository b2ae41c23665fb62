"""`spino evaluate`: scores against true labels."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from spino_ros.core.drawing import error_sheet
from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Frame
from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic
from spino_ros.data.datasets.background import Unlabelled, background_of
from spino_ros.data.datasets.dataset import INDEX, Dataset
from spino_ros.data.images import write_image
from spino_ros.evaluation.metrics import Scores
from spino_ros.labelling.importing.importer import open_labels
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.system.files import require_empty
from spino_ros.system.progress import progress


def evaluate(
    subject: str | Path,
    labels: Path | Dataset,
    backend: str = "auto",
    tokens: int | None = None,
    precision: str = "auto",
    unlabelled: Unlabelled = "auto",
    errors: Path | None = None,
) -> dict[str, Any]:
    """Scores a model, or a dataset of predictions. Frames and classes are matched by name.

    The new folder `errors` gets a picture of each frame's errors.
    """
    predict: Callable[[Frame], Panoptic]
    if errors:
        require_empty(errors)
    if (Path(subject) / INDEX).exists():
        card, (known, predict) = None, _stored(Dataset(Path(subject)))
    else:
        segmenter = Segmenter.load(subject, backend, precision, tokens)
        card = segmenter.model.card
        known, predict = segmenter.labels, lambda frame: segmenter(frame.rgb)

    truth = open_labels(labels, known)
    if not any(name in truth.labels for name in known.names):
        raise SpinoError(f"{subject} and the labels share no class name: name the classes alike.")
    # A class that the labels lack is scored like one that they never show.
    space = truth.labels.joined(known)
    scores = Scores(space, background_of(truth, card, unlabelled))
    label_of = [space.index(name) for name in known.names]
    for sample in progress(truth, "Evaluating", len(truth)):
        found = predict(sample.frame)
        segments = tuple(replace(s, label=label_of[s.label]) for s in found.segments)
        found, name = replace(found, segments=segments), sample.frame.name
        wrong = scores.add(sample.panoptic, found, name)
        if errors:
            write_image(errors / f"{name}.jpg", error_sheet(sample, found, wrong, space))
    return scores.summary()


def _stored(predictions: Dataset) -> tuple[LabelSpace, Callable[[Frame], Panoptic]]:
    index_of = {name: index for index, name in enumerate(predictions.names)}

    def predict(frame: Frame) -> Panoptic:
        where, remedy = predictions.folder, "segment the labels' own images"
        if frame.name not in index_of:
            raise SpinoError(f"{where} has no prediction for {frame.name}: {remedy}.")
        if (found := predictions.panoptic(index_of[frame.name])).size != frame.size:
            raise SpinoError(f"{where} has {frame.name} at another size than the labels: {remedy}.")
        return found

    return predictions.labels, predict
