"""The road from labels to a model, through the commands."""

import json
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch

import spino_ros
from spino_ros import Segmenter, SpinoError
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.evaluation.evaluate import evaluate
from spino_ros.recipe import Recipe
from spino_ros.runtime.model import Model
from spino_ros.runtime.segment import segment
from spino_ros.training.fit import fit_generator
from spino_ros.training.learn import learn
from spino_ros.training.optimization import loop
from spino_ros.training.optimization.views import window_of
from spino_ros.training.plan import Plan
from spino_ros.training.student_task import camera_size
from spino_ros.training.train import train

from kit import LABELS, command, save, scene, spino, write_dataset


def test_generator_and_student_learn_the_world(toy, world):
    assert evaluate(world / "toy.work" / "generator", world / "val")["PQ"] > 85
    done = spino("evaluate", toy, world / "val", "--json")
    scores = json.loads(done.stdout)
    assert set(scores) > {"PQ", "SQ", "RQ", "mIoU", "Acc", "things", "stuff", "classes"}
    assert scores["things"]["PQ"] > 70
    assert scores["stuff"]["PQ"] > 90
    assert "openvino" in done.stderr


def test_the_model_folder_has_no_frames_pickles_or_backbone(toy):
    from safetensors.numpy import load_file

    names = {file.name for file in toy.iterdir()} - {".spino-job"}
    assert names == {
        "calibration.npz",
        "card.json",
        "weights.safetensors",
        "model.onnx",
        "model.fp16.onnx",
        "probe.npz",
        "seen.npz",
    }
    assert not [name for name in load_file(toy / "weights.safetensors") if "dino" in name]


def test_stored_predictions_score_as_their_model_does(toy, world, tmp_path):
    assert spino("segment", toy, world / "val", "-o", tmp_path / "out").returncode == 0
    assert Dataset(tmp_path / "out").names == Dataset(world / "val").names
    assert evaluate(tmp_path / "out", world / "val") == evaluate(toy, world / "val")
    assert "grass" in spino("evaluate", tmp_path / "out", world / "val").stdout


def test_training_resumes_to_the_same_weights(world, tmp_path, monkeypatch):
    recipe = Recipe.load(world / "recipe.yaml")
    recipe = replace(recipe, generator=replace(recipe.generator, steps=8, views=10))
    whole = fit_generator(Plan(world / "labels", recipe), tmp_path / "whole")

    def interrupted(steps, *_):
        yield from islice(steps, 3)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop, "progress", interrupted)
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        with pytest.raises(KeyboardInterrupt):
            fit_generator(Plan(world / "labels", recipe), tmp_path / "parts")
    taken = []
    monkeypatch.setattr(loop, "progress", lambda steps, *_: taken.extend(steps) or taken)
    parts = fit_generator(Plan(world / "labels", recipe), tmp_path / "parts")
    assert [step for step, _ in taken] == [3, 4, 5, 6, 7]
    assert parts.weights.read_bytes() == whole.weights.read_bytes()


def test_a_window_keeps_pixels_features_and_targets_aligned():
    columns = torch.arange(10)
    view = {
        "pixels": columns.repeat_interleave(32)[None, :, None].expand(64, -1, 3),
        "features": columns[None, :, None].expand(2, -1, 5),
        "label": columns.repeat_interleave(8).expand(16, -1),
    }
    part = window_of(view, 32, 0.35, np.random.default_rng(0))
    assert part["features"].shape == (2, 4, 5)
    assert part["pixels"][0, ::32, 0].tolist() == part["features"][0, :, 0].tolist()
    assert part["label"][0, ::8].tolist() == part["features"][0, :, 0].tolist()


def test_segment_resumes_after_a_kill(toy, world, tmp_path):
    for seed in range(150):
        save(tmp_path / "frames" / f"{seed}.jpg", scene(seed).frame.rgb)
    cut = tmp_path / "cut"
    with subprocess.Popen(command("segment", toy, tmp_path / "frames", "-o", cut)) as process:
        while not (cut / "panoptic" / "2.png").exists():
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(signal.SIGKILL)
    assert not (cut / "panoptic.json").exists()
    written = (cut / "panoptic" / "0.png").stat().st_mtime_ns
    segment(toy, [tmp_path / "frames"], cut)
    segment(toy, [tmp_path / "frames"], tmp_path / "whole")
    assert (cut / "panoptic" / "0.png").stat().st_mtime_ns == written
    assert (cut / "panoptic.json").read_text() == (tmp_path / "whole/panoptic.json").read_text()


def test_learning_again_changes_nothing_and_other_settings_are_refused(toy, world):
    before = {file: file.stat().st_mtime_ns for file in toy.iterdir()}
    inputs = world / "labels", [world / "recording"], toy
    learn(*inputs, Recipe.load(world / "recipe.yaml"))
    with pytest.raises(SpinoError, match="other inputs or settings"):
        learn(*inputs, Recipe.load(world / "recipe.yaml", seed=1))
    assert {file: file.stat().st_mtime_ns for file in toy.iterdir()} == before


def test_a_folder_of_the_users_is_refused_before_any_work(world, tmp_path):
    mine = shutil.copytree(world / "recording", tmp_path / "mine")
    with pytest.raises(SpinoError, match="already holds other files"):
        learn(world / "labels", [world / "recording"], mine, Recipe.load(world / "recipe.yaml"))
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_pseudo_labels_of_other_classes_are_refused(world, tmp_path):
    other = replace(LABELS, classes=LABELS.classes[::-1])
    pseudo = write_dataset(tmp_path / "pseudo", [scene(0)], other)
    with pytest.raises(SpinoError, match="other classes"):
        train(Plan(world / "labels"), pseudo, tmp_path / "model")


def test_a_class_named_ego_gives_the_model_a_static_mask(world, tmp_path):
    ego = replace(LABELS[3], name="ego", is_thing=False)
    labels = replace(LABELS, classes=(*LABELS.classes[:3], ego))
    frames = [scene(seed, things=[(3, 80, 120, 20)]) for seed in range(3)]
    recipe = Recipe.load(world / "recipe.yaml")
    recipe = replace(recipe, generator=replace(recipe.generator, steps=1, views=1))
    model = fit_generator(
        Plan(write_dataset(tmp_path / "labels", frames, labels), recipe), tmp_path / "model"
    )
    assert np.array_equal(model.ego() > 0, frames[0].panoptic.semantic() == 3)
    found = Segmenter(Model.open(model.folder))(scene(7).frame.rgb)
    assert (found.semantic()[103:, 63:98] == 3).all()


def test_things_and_an_ego_class_still_get_a_background(tmp_path):
    ego = replace(LABELS[0], name="ego")
    labels = replace(LABELS, classes=(ego, replace(LABELS[1], is_thing=True), *LABELS.classes[2:]))
    assert Plan(write_dataset(tmp_path, [scene(0)], labels)).background


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("student: {stepz: 3}", "student.stepz"),
        ("student: {steps: 0}", "student.steps"),
        ("student: {architecture: {widths: [8]}}", "widths needs"),
        ("student: {architecture: {outliner: sam}}", "for the generator"),
        ("generator: {architecture: {temperature: 2}}", "for the student"),
        ("generator: {architecture: {instances: masks}}", "for the student"),
        ("- 1", "top level"),
        ("a: [", "cannot be read"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, cause):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(SpinoError, match=cause):
        Recipe.load(tmp_path / "recipe.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_lie_over_the_defaults(tmp_path, encoding):
    (tmp_path / "r.yaml").write_text("\r\nstudent:\r\n  learning_rate: 1e-4\r\n", encoding)
    wanted = replace(Recipe(), student=replace(Recipe().student, learning_rate=1e-4), seed=3)
    assert Recipe.load(tmp_path / "r.yaml", seed=3, frames=None) == wanted


def test_the_camera_has_the_commonest_size(tmp_path):
    frames = [scene(seed, size) for seed, size in enumerate([(90, 200), (120, 160), (120, 160)])]
    assert camera_size(Dataset(write_dataset(tmp_path, frames))) == (120, 160)


def test_the_documented_names_come_from_the_package_itself():
    assert (spino_ros.learn, spino_ros.evaluate) == (learn, evaluate)
