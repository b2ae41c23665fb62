"""The page that `learn` ends with: whether to trust the model, and what to label next."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Template

from spino_ros.core.draw import preview
from spino_ros.core.frame import Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.core.metrics import Scores
from spino_ros.core.panoptic import Panoptic
from spino_ros.data.background import background_of, explain
from spino_ros.data.dataset import Dataset
from spino_ros.data.files import write_file
from spino_ros.data.images import encode_picture
from spino_ros.jobs.importing.tally import Tally
from spino_ros.jobs.spread import evenly
from spino_ros.runtime.model import Model
from spino_ros.runtime.segmenter import Segmenter

REPORT = "report.html"
VERDICTS = {"good": (70, 50), "fair": (40, 25), "poor": (0, 0)}
"""The least IoU for each, and a thing's least PQ."""
SHOWN, COMPARED = 4, 24  # frames
PICTURE_WIDTH = 900


def write_report(
    path: Path,
    truth: Dataset,
    held_out: Dataset | None,
    pseudo: Dataset,
    generator: Model,
    student: Model,
) -> None:
    labels, segmenter = truth.labels, Segmenter(student)
    background = background_of(truth, None, "background" if student.card.background else "void")
    tally, folds, agreement = Tally(labels), Scores(labels, background), Scores(labels, background)
    for index in range(len(truth)):
        tally.add(truth.panoptic(index))
    errors = {}
    for index, number in enumerate(map(int, held_out.names if held_out else ())):
        assert held_out
        folds.add(truth.panoptic(number), held_out.panoptic(index), truth.names[number])
        errors[index] = folds.wrong[truth.names[number]]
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
        background=explain(student.card.background),
        classes=[_row(label, tally, scores, agreed) for label in range(len(labels))],
        held_out=[
            pair(truth[int(held_out.names[i])], held_out.panoptic(i), f"{errors[i]:.0f}% wrong")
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
    own, agreement = scores["classes"][category.name], agreed["classes"][category.name]
    if tally.frames[label] < 2 or own["mIoU"] is None:
        trust = "untested"
    else:
        iou, quality = (
            min((row[key] for row in (own, agreement) if row[key] is not None), default=0)
            for key in ("mIoU", "PQ")
        )
        trust = next(
            verdict
            for verdict, (least_iou, least_quality) in VERDICTS.items()
            if iou >= least_iou and (quality >= least_quality or not category.is_thing)
        )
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
