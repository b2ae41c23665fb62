"""The page that `learn` ends with."""

from dataclasses import replace

import numpy as np

from spino_ros.core.frame import Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.evaluation.report import write_report
from spino_ros.recipe import Recipe
from spino_ros.runtime.model import Model
from spino_ros.training.fit import fit_generator
from spino_ros.training.plan import Plan

from kit import BALL, GRASS, LABELS, Page, only, scene, write_dataset


def test_the_report_stands_alone_and_keeps_names_as_text(toy, world, tmp_path):
    page = Page(world / "toy.work/report.html")
    links = [
        value for _, fields in page.tags for key, value in fields.items() if key in ("src", "href")
    ]
    assert len(links) == 24 and all(link.startswith("data:image/jpeg") for link in links)
    assert "Found well: sky, grass" in page.text
    assert [tag for tag, _ in page.tags].count("polyline") == 2

    odd = replace(LABELS, classes=(replace(LABELS[0], name="<script>"), *LABELS.classes[1:]))
    truth, model = Dataset(write_dataset(tmp_path / "labels", [scene(0)], odd)), Model.open(toy)
    model = replace(model, card=replace(model.card, labels=odd))
    write_report(tmp_path / "odd.html", truth, None, truth, model, model)
    assert "<script>" in Page(tmp_path / "odd.html").text


def test_the_report_distrusts_a_class_that_the_student_misses(toy, tmp_path):
    frames = [replace(s := scene(i), frame=replace(s.frame, name=str(i))) for i in (0, 1)]
    truth, model = Dataset(write_dataset(tmp_path / "labels", frames)), Model.open(toy)
    upended = [replace(s, panoptic=replace(s.panoptic, ids=s.panoptic.ids[::-1])) for s in frames]
    for pseudo, good in ((frames, "sky, grass"), (upended, "none")):
        guesses = Dataset(write_dataset(tmp_path / good, pseudo))
        write_report(tmp_path / "page.html", truth, truth, guesses, model, model)
        assert f"Found well: {good}" in Page(tmp_path / "page.html").text


def test_the_report_distrusts_a_class_that_spreads_into_the_background(world, tmp_path):
    labels, frames = LabelSpace((LABELS[GRASS],)), [only([GRASS], scene(seed)) for seed in (0, 1)]
    truth = Dataset(write_dataset(tmp_path / "labels", frames, labels))
    everywhere = [
        Sample(replace(s.frame, name=str(i)), s.panoptic.filled(0)) for i, s in enumerate(frames)
    ]
    held_out = Dataset(write_dataset(tmp_path / "held", everywhere, labels))
    recipe = Recipe.load(world / "recipe.yaml")
    model = fit_generator(
        Plan(truth, replace(recipe, generator=replace(recipe.generator, steps=2))),
        tmp_path / "model",
    )
    write_report(tmp_path / "page.html", truth, held_out, truth, model, model)
    assert "Found well: none" in Page(tmp_path / "page.html").text


def test_the_report_distrusts_things_that_come_out_in_pieces(toy, tmp_path):
    frames = [replace(s := scene(i), frame=replace(s.frame, name=str(i))) for i in (0, 1)]
    truth, model = Dataset(write_dataset(tmp_path / "labels", frames)), Model.open(toy)
    for sample in frames:
        thirds = np.where(sample.panoptic.ids > 2, np.indices((120, 160))[1] % 3 * 5, 0)
        sample.panoptic.ids[:] += thirds
    cut = [
        replace(s, panoptic=replace(s.panoptic, segments=3 * s.panoptic.segments)) for s in frames
    ]
    held_out = Dataset(write_dataset(tmp_path / "cut", cut))
    write_report(tmp_path / "page.html", truth, held_out, truth, model, model)
    text = Page(tmp_path / "page.html").text
    assert "Found well: sky, grass." in text and "Needs another label: ball, box." in text


def test_pseudo_labels_of_crowds_do_not_count_against_a_thing(toy, tmp_path):
    frames = [replace(s := scene(i), frame=replace(s.frame, name=str(i))) for i in range(4)]
    truth, model = Dataset(write_dataset(tmp_path / "labels", frames)), Model.open(toy)
    crowds = [replace(s, panoptic=s.panoptic.as_crowds()) for s in frames]
    stray = crowds[0].panoptic
    stray.ids[stray.semantic() == BALL] = 1  # so the student finds one ball that matches nothing
    pseudo = Dataset(write_dataset(tmp_path / "crowds", crowds))
    generator = replace(model, card=replace(model.card, crowds=True))
    findings = write_report(tmp_path / "page.html", truth, truth, pseudo, generator, model)
    assert "on pseudo-labels: mIoU" in findings and "Poor" not in findings
