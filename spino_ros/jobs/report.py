"""The page that `learn` ends with: whether to trust the model, and what to label next."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Template

from spino_ros.core.card import ModelCard
from spino_ros.core.draw import preview
from spino_ros.core.frame import Sample
from spino_ros.core.labels import Category, LabelSpace
from spino_ros.core.metrics import Scores
from spino_ros.core.panoptic import Panoptic
from spino_ros.data.dataset import Dataset
from spino_ros.data.files import write_file
from spino_ros.data.images import encode_picture
from spino_ros.jobs.importing.tally import Tally
from spino_ros.jobs.spread import evenly
from spino_ros.runtime.model import Model
from spino_ros.runtime.segmenter import Segmenter

REPORT = "report.html"
GOOD, FAIR = 70, 40  # IoU
SHOWN, COMPARED = 4, 24  # frames
PICTURE_WIDTH = 900


class _Scores:
    """Where void was learned as background, a class that spreads into it is wrong there."""

    def __init__(self, card: ModelCard) -> None:
        self._card, rest = card, LabelSpace((Category("", False, (0, 0, 0), 0),))
        self._scores = Scores(card.labels.joined(rest) if card.background else card.labels)

    def add(self, truth: Panoptic, found: Panoptic) -> float:
        """Gives the share of the frame that is wrong."""
        if self._card.background:
            truth, found = (one.filled(len(self._card.labels)) for one in (truth, found))
        self._scores.add(truth, found)
        return float(np.mean((truth.semantic() != found.semantic()) & (truth.id_map() > 0)))

    def summary(self) -> dict[str, Any]:
        summary = self._scores.summary()
        summary["classes"].pop("", None)
        for key in ("PQ", "mIoU"):
            known = [row[key] for row in summary["classes"].values() if row[key] is not None]
            summary[key] = np.mean(known) if known else None
        return summary


def write_report(
    path: Path,
    truth: Dataset,
    held_out: Dataset | None,
    pseudo: Dataset,
    generator: Model,
    student: Model,
) -> None:
    labels, segmenter = truth.labels, Segmenter(student)
    tally, folds, agreement = Tally(labels), _Scores(student.card), _Scores(student.card)
    for index in range(len(truth)):
        tally.add(truth.panoptic(index))
    errors = {}
    for index, name in enumerate(held_out.names if held_out else ()):
        assert held_out
        errors[index] = folds.add(truth.panoptic(int(name)), held_out.panoptic(index))
    for sample in map(pseudo.__getitem__, evenly(len(pseudo), COMPARED)):
        agreement.add(sample.panoptic, segmenter(sample.frame.rgb))
    sureness = [pseudo.panoptic(index).confidence().mean() / 2.55 for index in range(len(pseudo))]

    def pair(sample: Sample, other: Panoptic, note: str = "") -> dict[str, str]:
        left, right = (_picture(sample, one, labels) for one in (sample.panoptic, other))
        return {"name": sample.frame.name, "left": left, "right": right, "note": note}

    def beside_student(index: int) -> dict[str, str]:
        sample = pseudo[index]
        return pair(sample, segmenter(sample.frame.rgb), f"{sureness[index]:.0f}% sure")

    worst = sorted(errors, key=errors.__getitem__, reverse=True)
    scores, agreed = folds.summary(), agreement.summary()
    page = Template(Path(__file__).with_suffix(".html").read_text(), autoescape=True).render(
        name=student.folder.resolve().name,
        labelled=len(truth),
        unlabelled=len(pseudo),
        scores=scores if held_out else None,
        agreement=agreed,
        classes=[_row(label, tally, scores, agreed) for label in range(len(labels))],
        held_out=[
            pair(truth[int(held_out.names[i])], held_out.panoptic(i), f"{errors[i]:.0%} wrong")
            for i in (worst[rank] for rank in evenly(len(worst), SHOWN))
            if held_out
        ],
        typical=[*map(beside_student, evenly(len(pseudo), SHOWN))],
        unsure=[*map(beside_student, np.argsort(sureness)[:SHOWN])],
        curves={model.card.kind: model.card.losses for model in (generator, student)},
    )
    write_file(path, page)


def _row(
    label: int, tally: Tally, scores: dict[str, Any], agreed: dict[str, Any]
) -> dict[str, Any]:
    category = tally.labels[label]
    own, agreement = scores["classes"][category.name], agreed["classes"][category.name]["mIoU"]
    if tally.frames[label] < 2 or own["mIoU"] is None:
        trust = "untested"
    else:
        least = min(iou for iou in (own["mIoU"], agreement) if iou is not None)
        trust = "good" if least >= GOOD else "fair" if least >= FAIR else "poor"
    return {
        "category": category,
        "frames": tally.frames[label],
        "instances": tally.instances[label],
        "scores": own,
        "agreement": agreement,
        "trust": trust,
    }


def _picture(sample: Sample, panoptic: Panoptic, labels: LabelSpace) -> str:
    picture = preview(sample.frame.rgb, panoptic, labels, PICTURE_WIDTH)
    return b64encode(encode_picture(picture, ".jpg")).decode()
