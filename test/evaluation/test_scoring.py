"""Scores that cannot flatter, and what `evaluate`, `segment` and `import` show of the errors."""

import json
from dataclasses import replace

import numpy as np
import pytest

from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.data.images import read_image
from spino_ros.evaluation.evaluate import evaluate
from spino_ros.evaluation.metrics import Scores

from kit import (
    BALL,
    BOX,
    CONE,
    GRASS,
    LABELS,
    ROOT,
    SKY,
    only,
    scene,
    showing,
    spino,
    write_dataset,
)


def labels_of(folder, kept):
    labels = LabelSpace(tuple(LABELS[label] for label in kept))
    return write_dataset(folder, [only(kept, scene(seed)) for seed in range(2)], labels), labels


@pytest.mark.parametrize("kept", [[GRASS], [BALL], [BALL, BOX]])
def test_painting_the_background_is_wrong(tmp_path, kept):
    truth, labels = labels_of(tmp_path / "truth", kept)
    painted = [only(kept, scene(seed)) for seed in range(2)]
    for sample in painted:
        sample.panoptic.ids[sample.panoptic.ids == 0] = 1
    found = write_dataset(tmp_path / "found", painted, labels)
    scores = evaluate(found, truth)
    assert max(scores[key] for key in ("PQ", "mIoU", "Acc", "pixel_precision")) <= 75
    assert scores["unlabelled"] == "background" and scores["confusions"][0]["truth"] is None
    assert evaluate(found, truth, unlabelled="void")["PQ"] == evaluate(truth, truth)["PQ"] == 100


def test_a_taught_class_pays_for_its_false_pixels_and_the_others_are_background(tmp_path):
    sample = showing(CONE, 3)
    sample.panoptic.ids[sample.panoptic.ids == 2] = 0  # the model will find this one too
    truth = write_dataset(tmp_path, [sample], LabelSpace((CONE,)))
    scores = evaluate(ROOT / "test/stored/format-1/model", truth)
    lenient = evaluate(ROOT / "test/stored/format-1/model", truth, unlabelled="void")
    assert scores["mIoU"] == scores["classes"]["cone"]["mIoU"] < 50
    assert lenient["classes"]["cone"]["mIoU"] > 1.5 * scores["mIoU"]


def test_precision_recall_confusions_and_errors_by_hand():
    def row(ids, *segments):
        return Panoptic(np.array([[*map(int, ids)]], np.int32), segments, (1, len(ids)))

    table = Segment(SKY), *(Segment(BALL, number) for number in (1, 2, 3))
    scores, truth = Scores(LABELS), row("1111222233", *table)
    assert not scores.add(truth, truth, "right").any()
    errors = scores.add(truth, row("1112223344", *table), "cut")
    assert errors[0].tolist() == [0, 0, 0, 1, 2, 2, 2, 2, 0, 0]
    summary = scores.summary()
    ball = summary["classes"]["ball"]
    assert (ball["precision"], ball["recall"]) == (60, 75)
    assert (ball["pixel_precision"], ball["pixel_recall"]) == (pytest.approx(1200 / 13), 100)
    assert summary["confusions"] == [{"truth": "sky", "predicted": "ball", "share": 12.5}]
    assert summary["worst_frames"] == [{"name": "cut", "wrong": 50}]


def test_the_commands_draw_predictions_and_errors(toy, world, tmp_path):
    assert not spino("segment", toy, world / "val", "-o", tmp_path / "out", "--overlays").returncode
    assert len([*tmp_path.glob("out/overlays/*.jpg")]) == 6
    wrong = replace(scene(100), panoptic=scene(101).panoptic)
    truth = write_dataset(tmp_path / "truth", [wrong])
    said = spino("evaluate", tmp_path / "out", truth, "--errors", tmp_path / "errors").stdout
    assert all(text in said for text in ("precision", "recall", "taken for", "frame100"))
    marked = np.array_split(read_image(tmp_path / "errors/frame100.jpg"), 3)[2].astype(int)
    red = (marked[..., 0] > 127) & (marked[..., 1] < 127)
    scores = json.loads(spino("evaluate", tmp_path / "out", truth, "--json").stdout)
    assert 100 * red.mean() == pytest.approx(100 - scores["Acc"], rel=0.2)


@pytest.mark.parametrize(
    ("kept", "said"), [([BALL], "as background"), ([SKY, GRASS], "for nothing")]
)
def test_import_says_what_unlabelled_pixels_are(tmp_path, kept, said):
    labels, _ = labels_of(tmp_path / "in", kept)
    assert (
        f"Unlabelled pixels count {said}" in spino("import", labels, "-o", tmp_path / "out").stdout
    )
