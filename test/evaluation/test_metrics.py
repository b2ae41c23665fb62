"""Our scores against values worked out by hand, and against the official evaluator."""

import json
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from cityscapesscripts.evaluation import evalPanopticSemanticLabeling as official
from cityscapesscripts.evaluation import evalPixelLevelSemanticLabeling as official_pixels

from spino_ros import SpinoError
from spino_ros.core.frame import Frame, Sample
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.evaluation.evaluate import evaluate
from spino_ros.evaluation.metrics import Scores
from spino_ros.runtime.segment import segment

from kit import BALL, BOX, GRASS, LABELS, SKY, scene, write_dataset

A_BALL, A_CROWD = Segment(BALL, 1), Segment(BALL, 1, crowd=True)


def row(text, *segments):
    return Panoptic(np.array([list(map(int, text))], np.int32), segments, (1, len(text)))


@pytest.mark.parametrize(
    ("truth", "found", "quality"),
    [
        (row("11112", A_BALL, Segment(SKY)), row("11100", A_BALL), 75),
        (row("11112", A_BALL, Segment(SKY)), row("11000", A_BALL), 0),  # a half is no match
        (row("11000", A_BALL), row("11111", A_BALL), 100),  # void is not held against it
        (row("11000", A_BALL), row("11222", A_BALL, A_BALL), 100),
        (row("11222", A_BALL, A_CROWD), row("11223", A_BALL, A_BALL, A_BALL), 100),
        (row("11222", A_BALL, Segment(BOX, 2, crowd=True)), row("11222", A_BALL, A_BALL), 200 / 3),
        (row("111", A_CROWD), row("111", A_BALL), None),
    ],
)
def test_quality_by_hand(truth, found, quality):
    scores = Scores(LABELS)
    scores.add(truth, found)
    assert scores.summary()["classes"]["ball"]["PQ"] == pytest.approx(quality)


def test_semantic_scores_by_hand():
    scores, stuff = Scores(LABELS), (Segment(SKY), Segment(GRASS))
    scores.add(row("1111220", *stuff), row("1120222", *stuff))
    summary = scores.summary()
    assert summary["mIoU"] == pytest.approx(100 * (2 / 4 + 2 / 3) / 2)
    assert summary["Acc"] == pytest.approx(100 * 4 / 6)
    assert set(summary["things"].values()) == {None}


def assert_official(truth, found):
    ours = evaluate(found, truth)
    true_json, found_json = (json.loads((f / "panoptic.json").read_text()) for f in (truth, found))
    by_file = {entry["file_name"]: entry for entry in found_json["annotations"]}
    pairs = [(entry, by_file[entry["file_name"]]) for entry in true_json["annotations"]]
    categories = {category["id"]: category for category in true_json["categories"]}
    counts = official.pq_compute_single_core(
        0, pairs, truth / "panoptic", found / "panoptic", categories
    )
    for group, is_thing in ((ours, None), (ours["things"], True), (ours["stuff"], False)):
        means, classes = counts.pq_average(categories, is_thing)
        for key in ("PQ", "SQ", "RQ"):
            assert group[key] == pytest.approx(100 * means[key.lower()], abs=0.01)
        for number, values in classes.items():
            quality = ours["classes"][categories[number]["name"]]["PQ"] or 0
            assert quality == pytest.approx(100 * values["pq"], abs=0.01)

    # Its pixel scores know only Cityscapes' ids, so ours stand in for the first of those.
    ids = [label.id for label in official_pixels.labels if not label.ignoreInEval]
    table = np.zeros(256, int)
    table[: len(categories)] = ids[: len(categories)]
    confusion, predictions = np.zeros((34, 34), np.ulonglong), Dataset(found)
    for sample in Dataset(truth):
        guess = predictions.panoptic(predictions.names.index(sample.frame.name))
        np.add.at(confusion, (table[sample.panoptic.semantic()], table[guess.semantic()]), 1)
    options = SimpleNamespace(evalLabels=list(range(34)))
    ious = [official_pixels.getIouScoreForLabel(i, confusion, options) for i in ids]
    assert ours["mIoU"] == pytest.approx(100 * np.nanmean(ious), abs=0.01)


def random_pair(rng, name):
    """Blocky maps with void and crowds, and a shifted, partly relabelled guess at them."""
    ids = cv2.resize(rng.integers(0, 10, (4, 5)).astype(np.uint8), (40, 32), interpolation=0)
    things = [Segment(int(rng.choice([BALL, BOX])), number) for number in range(1, 6)]
    crowds = [Segment(BALL, 6, crowd=True), Segment(BOX, 7, crowd=True)]
    truth = (Segment(SKY), Segment(GRASS), *things, *crowds)
    guess = [replace(segment, crowd=False) for segment in truth]
    guess[rng.integers(2, 9)] = Segment(BOX, 8)
    moved = np.roll(ids, rng.integers(-3, 4, 2), (0, 1))
    moved[moved == 0] = rng.integers(10)
    frame = Frame(np.zeros((32, 40, 3), np.uint8), name)
    return [
        Sample(frame, Panoptic(values.astype(np.int32), tuple(table), frame.size))
        for values, table in ((ids, truth), (moved, guess))
    ]


@pytest.mark.parametrize("seed", range(5))
def test_random_maps_score_as_in_cityscapesscripts(seed, tmp_path):
    rng = np.random.default_rng(seed)
    truths, guesses = zip(*(random_pair(rng, str(number)) for number in range(12)), strict=True)
    assert_official(write_dataset(tmp_path / "a", truths), write_dataset(tmp_path / "b", guesses))


def test_street_reaches_its_score_in_cityscapesscripts_too(street, kitti, tmp_path):
    segment("street", [kitti / "val" / "images"], tmp_path / "found")
    assert_official(kitti / "val", tmp_path / "found")
    quality = evaluate(tmp_path / "found", kitti / "val")["PQ"]
    assert quality >= 36
    assert quality == pytest.approx(street.card.scores["PQ"], abs=1.5)  # a rider is 0.9


def test_classes_and_frames_are_matched_by_name(tmp_path):
    samples = [scene(0), scene(1)]
    turned = [
        replace(
            s,
            panoptic=replace(
                s.panoptic,
                segments=tuple(replace(g, label=3 - g.label) for g in s.panoptic.segments),
            ),
        )
        for s in reversed(samples)
    ]
    truth = write_dataset(tmp_path / "truth", samples)
    labels = replace(LABELS, classes=LABELS.classes[::-1])
    assert evaluate(write_dataset(tmp_path / "turned", turned, labels), truth)["PQ"] == 100
    loud = replace(LABELS, classes=tuple(replace(c, name=c.name.upper()) for c in LABELS.classes))
    assert evaluate(write_dataset(tmp_path / "loud", samples, loud), truth)["PQ"] == 100
    with pytest.raises(SpinoError, match="no prediction for frame1"):
        evaluate(write_dataset(tmp_path / "half", samples[:1]), truth)
