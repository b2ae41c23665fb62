"""The engine of `spino label`, on the toy world's tiny backbone and without SAM."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from spino_ros.core.errors import SpinoError
from spino_ros.core.labels import VOID
from spino_ros.data.datasets.background import has_background
from spino_ros.data.datasets.dataset import INDEX, Dataset
from spino_ros.labelling.clicks import classifier, frames
from spino_ros.labelling.clicks.actions import (
    UNLABELLED,
    Accept,
    Brush,
    Click,
    Define,
    Merge,
    Reopen,
)
from spino_ros.labelling.clicks.journal import JOURNAL
from spino_ros.labelling.clicks.labeller import Labeller
from spino_ros.recipe import Recipe
from spino_ros.runtime.segmenter import Segmenter

from click_kit import click_everything, define_classes, write_pictures
from kit import BALL, BOX, GRASS, ROOT, SKY, same_segments, save, scene, write_dataset

SCENES = [scene(0), scene(1)]
TOUCHING = scene(2, things=[(BALL, 50, 60, 16), (BALL, 80, 60, 16), (BALL, 135, 25, 12)])
LEFT, RIGHT, APART = (50 / 160, 0.5), (80 / 160, 0.5), (135 / 160, 25 / 120)


@pytest.fixture
def recipe(world):
    return Recipe.load(world / "recipe.yaml")


@pytest.fixture
def tool(tmp_path, recipe):
    """With the four classes, and a click on each segment of the first frame."""
    labeller = Labeller(write_pictures(tmp_path, [*SCENES, TOUCHING]), recipe=recipe)
    define_classes(labeller)
    click_everything(labeller, SCENES[0])
    return labeller


def shown(labeller, name):
    return replace(labeller.view(name).panoptic, size=(120, 160))


def reopened(labeller, recipe):
    labeller.journal.close()
    return Labeller(labeller.folder, recipe=recipe)


def segment_at(labeller, point, name="frame2"):
    found = labeller.view(name).panoptic
    number = found.ids[tuple((np.array(point[::-1]) * found.ids.shape).astype(int))]
    return found.segments[number - 1] if number else None


def click(labeller, label, *points, **more):
    labeller.do(Click(frame="frame2", label=label + 1, points=points, **more))


def test_clicks_in_one_frame_fill_in_the_others(tool):
    for sample in SCENES:
        assert same_segments(shown(tool, sample.frame.name), sample.panoptic) > 0.96


def test_only_accepted_frames_are_labels_and_they_never_change(tool):
    assert not (tool.folder / INDEX).exists()
    seen = shown(tool, "frame1")
    tool.do(Accept(frame="frame1"))
    for x in (0.1, 0.4, 0.9):
        click(tool, GRASS, (x, 0.03))
    with pytest.raises(SpinoError, match="reopen it"):
        tool.do(Click(frame="frame1", label=1, points=[LEFT]))
    (stored,) = Dataset(tool.folder)
    assert same_segments(stored.panoptic, seen) == same_segments(shown(tool, "frame1"), seen) == 1
    tool.do(Reopen(frame="frame1"))
    assert not (tool.folder / INDEX).exists() and not [*tool.folder.glob("panoptic/*")]
    assert same_segments(shown(tool, "frame1"), seen) < 0.99


def test_clicks_split_join_and_relabel_things(tool):
    click(tool, BALL, LEFT)
    assert segment_at(tool, LEFT) == segment_at(tool, RIGHT) != segment_at(tool, APART)
    click(tool, BALL, RIGHT)
    assert same_segments(shown(tool, "frame2"), TOUCHING.panoptic) > 0.96
    assert segment_at(tool, LEFT) != segment_at(tool, RIGHT)
    click(tool, BALL, APART, extend=True)
    assert segment_at(tool, LEFT) != segment_at(tool, RIGHT) == segment_at(tool, APART)
    click(tool, BALL, LEFT, RIGHT)
    assert segment_at(tool, LEFT) == segment_at(tool, RIGHT) == segment_at(tool, APART)
    click(tool, BOX, (0.3, 0.45))
    assert segment_at(tool, (0.3, 0.45)).label == BOX


def test_sams_best_mask_is_the_whole_thing_and_a_click_of_stuff_cuts_it(tool, monkeypatch):
    ball, (rows, columns) = TOUCHING.panoptic.ids == 5, np.indices((120, 160))
    spilt = ball | ((abs(rows - 25) < 3) & (columns > 112) & (columns < 130))
    spilt[5, 8] = True  # an island
    masks = [(ball & (rows < 27), 0.92), (spilt, 0.9), (rows < 60, 0.99)]
    found = [(2 * mask.astype(np.float32) - 1, quality) for mask, quality in masks]
    monkeypatch.setattr(tool.frames, "prompt", lambda name, points: found)
    tail, bottom = (116 / 160, 25 / 120), (135 / 160, 33 / 120)
    click(tool, BALL, APART)
    assert segment_at(tool, tail) == segment_at(tool, bottom) == segment_at(tool, APART)
    assert segment_at(tool, (8.5 / 160, 5.5 / 120)).label == SKY
    click(tool, SKY, tail)
    assert (segment_at(tool, tail).label, segment_at(tool, bottom).label) == (SKY, BALL)


def test_the_brush_paints_what_it_covers_and_the_eraser_takes_marks_back(tool):
    before, line = shown(tool, "frame2"), [(0.1, 0.9), (0.4, 0.9)]
    tool.do(Brush(frame="frame2", label=UNLABELLED, points=line, radius=0.025))
    changed = shown(tool, "frame2").semantic() != before.semantic()
    assert (shown(tool, "frame2").semantic()[changed] == VOID).all()
    assert changed.sum() == pytest.approx(48 * 8 + np.pi * 16, rel=0.1)
    tool.do(Brush(frame="frame2", label=BALL + 1, points=[APART, (0.84, 0.4)], radius=0.02))
    assert segment_at(tool, (0.84, 0.4)) == segment_at(tool, APART)
    click(tool, BOX, LEFT)
    tool.do(Brush(frame="frame2", points=[(0.5, 0.5)], radius=1))
    assert same_segments(shown(tool, "frame2"), before) == 1


def test_classes_change_in_the_dataset_too(tool):
    tool.do(Accept(frame="frame0"))
    tool.do(Define(id=SKY + 1, name="<b>Himmel</b> ☁", color=(1, 2, 3)))
    tool.do(Merge(label=BOX + 1, into=BALL + 1))
    tool.do(Define(id=GRASS + 1, name="grass", is_thing=True))
    stored = Dataset(tool.folder)
    assert stored.labels.names == ["<b>Himmel</b> ☁", "grass", "ball"]
    assert stored.labels[SKY].color == (1, 2, 3)
    kinds = sorted((s.label, s.crowd) for s in stored[0].panoptic.segments)
    assert kinds == [(SKY, False), (GRASS, True), *[(BALL, False)] * 3]
    tool.do(Merge(label=BALL + 1, into=UNLABELLED))
    assert len(Dataset(tool.folder)[0].panoptic.segments) == 2
    with pytest.raises(SpinoError, match="grass already"):
        tool.do(Define(name=" GRASS"))
    for _ in range(4):
        tool.undo()
    assert same_segments(Dataset(tool.folder)[0].panoptic, SCENES[0].panoptic) > 0.96


def test_a_thing_that_merges_into_stuff_leaves_no_ring(tool):
    click(tool, BALL, APART)
    tool.do(Merge(label=BALL + 1, into=SKY + 1))
    assert (shown(tool, "frame2").semantic()[5:40, 115:155] == SKY).all()


def test_a_kill_loses_nothing_and_undo_outlives_it(tool, recipe):
    before = shown(tool, "frame2")
    tool.do(Accept(frame="frame0"))
    click(tool, BOX, LEFT)
    after = shown(tool, "frame2")
    with pytest.raises(SpinoError, match="open in another"):
        Labeller(tool.folder, recipe=recipe)
    with (tool.folder / JOURNAL).open("a") as journal:
        journal.write('{"do":"cli')
    (tool.folder / INDEX).unlink()
    tool = reopened(tool, recipe)
    assert Dataset(tool.folder).names == ["frame0"] and len(tool.frames.paths) == 3
    assert same_segments(shown(tool, "frame2"), after) == 1 > same_segments(before, after)
    tool.undo()
    assert same_segments(shown(tool, "frame2"), before) == 1
    tool.undo(redo=True)
    assert same_segments(shown(reopened(tool, recipe), "frame2"), after) == 1


def test_one_class_leaves_the_rest_as_background(tmp_path, recipe):
    pictures = write_pictures(tmp_path, [TOUCHING, scene(3, things=[])])
    tool = Labeller(pictures, recipe=recipe)
    tool.do(Define(name="ball", is_thing=True))
    with pytest.raises(SpinoError, match="Nothing is labelled"):
        tool.do(Accept(frame="frame2"))
    click(tool, 0, APART)
    tool.do(Accept(frame="frame2"))
    tool.do(Accept(frame="frame3"))
    stored = Dataset(tmp_path)
    assert not stored[1].panoptic.segments and not tool.view("frame3").panoptic.segments
    assert ((stored[0].panoptic.ids > 0) == (TOUCHING.panoptic.ids > 2)).mean() > 0.97
    assert has_background(stored)


def test_it_starts_from_a_models_answer(tmp_path, recipe, monkeypatch):
    model = shutil.copytree(ROOT / "test/stored/format-3/student", tmp_path / ".model")
    monkeypatch.setattr(Segmenter, "__call__", lambda self, rgb: TOUCHING.panoptic)
    tool = Labeller(write_pictures(tmp_path, [TOUCHING]), model, recipe)
    assert tool.state.labels.names == tool.frames.segmenter.labels.names
    assert same_segments(shown(tool, "frame2"), TOUCHING.panoptic) > 0.97
    assert segment_at(tool, LEFT) != segment_at(tool, RIGHT) and not tool.journal.can_undo
    click(tool, BOX, APART)
    tool = reopened(tool, recipe)
    assert [segment_at(tool, point).label for point in (APART, (0.1, 0.1))] == [BOX, SKY]
    shutil.rmtree(model)
    with pytest.raises(SpinoError, match="another one, with --model"):
        reopened(tool, recipe)


def test_the_hint_points_at_what_no_click_explains(tmp_path, recipe):
    tool = Labeller(write_pictures(tmp_path, [TOUCHING]), recipe=recipe)
    define_classes(tool)
    click(tool, SKY, (0.1, 0.1))
    click(tool, GRASS, (0.9, 0.9))
    x, y = tool.view("frame2").hint
    assert TOUCHING.panoptic.semantic()[int(y * 120), int(x * 160)] == BALL


def test_past_the_bound_every_class_keeps_its_examples(tool, monkeypatch):
    monkeypatch.setattr(classifier, "MAX_EXAMPLES", 4)
    assert same_segments(shown(tool, "frame1"), SCENES[1].panoptic) > 0.95


def test_folders_that_cannot_be_labelled_are_refused_and_left_alone(tmp_path, monkeypatch):
    def refusal(folder):
        before = sorted(folder.rglob("*"))
        with pytest.raises(SpinoError) as caught:
            Labeller(folder)
        assert sorted(folder.rglob("*")) == before
        return str(caught.value)

    assert "0 pictures" in refusal(tmp_path) and "not a folder" in refusal(tmp_path / "none")
    assert "holds labels already" in refusal(write_dataset(tmp_path / "set", SCENES))
    folder = write_pictures(tmp_path / "own", SCENES)
    twin = save(folder / "frame0.jpg", SCENES[1].frame.rgb)
    assert "would be one frame" in refusal(folder)
    twin.rename(folder / "cut.jpg").write_bytes(b"no picture")
    assert "cut.jpg is damaged" in refusal(folder)
    monkeypatch.setattr(frames, "MAX_FRAMES", 2)
    assert "3 pictures" in refusal(folder)


def test_a_journal_that_is_newer_or_damaged_is_named(tmp_path):
    journal = write_pictures(tmp_path, SCENES) / JOURNAL
    for text, fault in (("2}", "has format 2"), ("1}\n{}", "damaged at line 2")):
        journal.write_text(f'{{"spino_ros_format": {text}\n')
        with pytest.raises(SpinoError, match=fault):
            Labeller(tmp_path)


def test_a_stored_journal_opens_whole(tmp_path, recipe):
    text = (ROOT / "test/stored/clicks-1.jsonl").read_text()
    (write_pictures(tmp_path, SCENES) / JOURNAL).write_text(text)
    tool = Labeller(tmp_path, recipe=recipe)
    assert len(tool.journal.done) == len([*map(json.loads, text.splitlines())]) - 1
    assert same_segments(Dataset(tmp_path)[0].panoptic, SCENES[0].panoptic) > 0.95
