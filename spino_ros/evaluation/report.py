"""The page that `learn` ends with: whether to trust the model, and what to label next."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Template

from spino_ros.core.drawing import preview
from spino_ros.core.frame import Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic
from spino_ros.data.datasets.background import background_of, describe_unlabelled
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.images import encode_picture
from spino_ros.data.sampling import even_indices
from spino_ros.evaluation.metrics import Scores
from spino_ros.labelling.importing.class_counts import ClassCounts
from spino_ros.runtime.model import Model
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.system.files import write_file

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
) -> str:
    """Gives its main findings, for the terminal."""
    labels, segmenter = truth.labels, Segmenter(student)
    background = background_of(truth, None, "background" if student.card.background else "void")
    folds, agreement = Scores(labels, background), Scores(labels, background)
    counts = ClassCounts(labels)
    for index in range(len(truth)):
        counts.add(truth.panoptic(index))
    errors = {}
    for index, number in enumerate(map(int, held_out.names if held_out else ())):
        assert held_out
        folds.add(truth.panoptic(number), held_out.panoptic(index), truth.names[number])
        errors[index] = folds.wrong[truth.names[number]]
    for sample in map(pseudo.__getitem__, even_indices(len(pseudo), COMPARED)):
        agreement.add(sample.panoptic, segmenter(sample.frame.rgb))
    confidences = [
        pseudo.panoptic(index).confidence().mean() / 2.55 for index in range(len(pseudo))
    ]

    def pair(sample: Sample, other: Panoptic, note: str = "") -> dict[str, str]:
        left, right = (_picture(sample, one, labels) for one in (sample.panoptic, other))
        return {"name": sample.frame.name, "left": left, "right": right, "note": note}

    def beside_student(index: int) -> dict[str, str]:
        sample = pseudo[index]
        return pair(sample, segmenter(sample.frame.rgb), f"{confidences[index]:.0f}% sure")

    worst = sorted(errors, key=errors.__getitem__, reverse=True)
    scores, agreed = folds.summary(), agreement.summary()
    if generator.card.crowds:  # among which no thing can be matched
        things = (agreed["classes"][c.name] for c in labels.classes if c.is_thing)
        for row in (agreed, *things):
            row["PQ"] = None
    rows = [_row(label, counts, scores, agreed) for label in range(len(labels))]
    page = Template(Path(__file__).with_suffix(".html").read_text(), autoescape=True).render(
        name=student.folder.resolve().name,
        labelled=len(truth),
        unlabelled=len(pseudo),
        crowds=generator.card.crowds,
        scores=scores if held_out else None,
        agreement=agreed,
        background=describe_unlabelled(student.card.background),
        classes=rows,
        held_out=[
            pair(truth[int(held_out.names[i])], held_out.panoptic(i), f"{errors[i]:.0f}% wrong")
            for i in (worst[rank] for rank in even_indices(len(worst), SHOWN))
            if held_out
        ],
        typical=[*map(beside_student, even_indices(len(pseudo), SHOWN))],
        unsure=[*map(beside_student, np.argsort(confidences)[:SHOWN])],
        curves={model.card.kind: model.card.losses for model in (generator, student)},
    )
    write_file(path, page)
    return _findings(scores if held_out else None, agreed, rows)


def _findings(scores: dict[str, Any] | None, agreed: dict[str, Any], rows: list[Any]) -> str:
    scored = {"The generator, on held-out frames": scores, "The student, on pseudo-labels": agreed}
    lines = []
    for what, found in scored.items():
        if found:
            figures = (f"{k} {found[k]:.1f}" for k in ("PQ", "mIoU") if found[k] is not None)
            lines.append(f"{what}: {', '.join(figures)}.")
    for verdict in (*VERDICTS, "untested"):
        if names := [row["category"].name for row in rows if row["verdict"] == verdict]:
            lines.append(f"{verdict.capitalize()}: {', '.join(names)}.")
    return "\n".join(lines)


def _row(
    label: int, counts: ClassCounts, scores: dict[str, Any], agreed: dict[str, Any]
) -> dict[str, Any]:
    category = counts.labels[label]
    own, agreement = scores["classes"][category.name], agreed["classes"][category.name]
    if counts.frames[label] < 2 or own["mIoU"] is None:
        verdict = "untested"
    else:
        iou, quality = (
            min((row[key] for row in (own, agreement) if row[key] is not None), default=0)
            for key in ("mIoU", "PQ")
        )
        verdict = next(
            name
            for name, (least_iou, least_quality) in VERDICTS.items()
            if iou >= least_iou and (quality >= least_quality or not category.is_thing)
        )
    return {
        "category": category,
        "frames": counts.frames[label],
        "instances": counts.instances[label],
        "scores": own,
        "agreement": agreement,
        "verdict": verdict,
    }


def _picture(sample: Sample, panoptic: Panoptic, labels: LabelSpace) -> str:
    picture = preview(sample.frame.rgb, panoptic, labels, PICTURE_WIDTH)
    return b64encode(encode_picture(picture, ".jpg")).decode()
