"""`spino learn --from`."""

import shutil
from dataclasses import replace

import pytest

from spino_ros import SpinoError, learn
from spino_ros.core.labels import LabelSpace
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.evaluation.evaluate import evaluate
from spino_ros.recipe import Recipe
from spino_ros.runtime import backends
from spino_ros.runtime.model import Model
from spino_ros.training import train

from kit import BALL, BOX, LABELS, ROOT, scene, write_dataset


@pytest.fixture
def again(world, tmp_path, monkeypatch, caplog):
    """Learns without a graph, and gives the model and the log."""
    monkeypatch.setattr(train, "export", lambda *_, **__: None)
    monkeypatch.setattr(backends, "FASTEST_FIRST", ("torch:cpu",))
    recipe = Recipe.load(world / "recipe.yaml")

    def run(labels, start, share=1):
        shortened = replace(recipe, student=recipe.student.shortened(share))
        with caplog.at_level("INFO", "spino_ros"):
            return learn(labels, [world / "recording"], tmp_path / "second", shortened, start)

    return run


def test_it_holds_out_new_labels_and_finds_the_new_model_better(again, toy, tmp_path, caplog):
    """The user has changed their mind, and calls each ball a box and each box a ball."""
    classes = list(LABELS.classes)
    classes[BALL], classes[BOX] = classes[BOX], classes[BALL]
    labels = write_dataset(tmp_path / "labels", map(scene, range(7)), LabelSpace(tuple(classes)))
    model = again(labels, toy)
    assert "The new model is better than toy" in caplog.text
    (held,) = Dataset(tmp_path / "second.work/held_out_labels").names
    assert held in Dataset(labels).names[4:]
    assert held not in Dataset(tmp_path / "second.work/trial_labels").names
    assert len(model.card.labelled) == 7 and len(Dataset(tmp_path / "second.work/pseudo")) == 4
    assert evaluate(model.folder, labels, "torch")["things"]["PQ"] > 60
    assert "Step 3 of 3" in caplog.text and (tmp_path / "second.work/report.html").exists()


def test_the_same_labels_give_no_verdict_and_lose_nothing(again, toy, world, caplog):
    model = again(world / "labels", toy, 0.3)
    assert "not compared with toy" in caplog.text
    assert evaluate(model.folder, world / "val", "torch")["PQ"] > 80
    assert evaluate(model.folder.with_name("second.work") / "generator", world / "val")["PQ"] > 85


def test_a_stored_student_without_its_work_folder_keeps_its_network(
    again, world, tmp_path, monkeypatch
):
    for part in ("student", "backbone"):
        shutil.copytree(ROOT / "test/stored/format-1" / part, tmp_path / part)
    monkeypatch.chdir(tmp_path)
    model = again(world / "labels", "student", 0.1)
    assert model.card.architecture == Model.open("student").card.architecture
    assert evaluate(model.folder, world / "val", "torch")["mIoU"] > 80


def test_a_generator_is_no_start(again, toy, world):
    with pytest.raises(SpinoError, match="no student's weights"):
        again(world / "labels", world / "toy.work/generator")
