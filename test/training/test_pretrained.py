"""Starting from a pretrained adapter, and learning from labels from elsewhere."""

from dataclasses import replace

import pytest
import torch

from spino_ros import Segmenter, SpinoError
from spino_ros.core.labels import VOID, LabelSpace
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.evaluation.evaluate import evaluate
from spino_ros.nets.weights import load_network, new_network
from spino_ros.recipe import Recipe
from spino_ros.training import train as training
from spino_ros.training.extra_labels import ExtraLabels
from spino_ros.training.methods.losses import class_loss
from spino_ros.training.plan import Plan
from spino_ros.training.pretrained import pretrained_model, start_from

from kit import BALL, BOX, CONE, GRASS, LABELS, SKY, only, scene, write_dataset


@pytest.fixture
def brief(toy, world, monkeypatch):
    monkeypatch.setattr(training, "export", lambda *_, **__: None)
    monkeypatch.setattr(training, "_write_seen", lambda *_: None)
    recipe = Recipe.load(world / "recipe.yaml", pretrained=str(toy))
    return replace(recipe, student=replace(recipe.student, steps=60, views=60))


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_our_presets_start_from_the_bundled_adapter(preset):
    assert pretrained_model(Recipe.load(preset=preset)).bundled


def test_other_layers_start_from_scratch(world, caplog):
    with caplog.at_level("INFO", "spino_ros"):
        assert pretrained_model(Recipe.load(world / "recipe.yaml")) is None
    assert "starts from scratch" in caplog.text
    with pytest.raises(SpinoError, match="nowhere does not exist"):
        pretrained_model(Recipe(pretrained="nowhere"))


def test_a_few_steps_learn_other_classes_and_keep_the_decoder(brief, toy, world, tmp_path):
    kept = [BOX, GRASS, SKY, BALL]
    labels = LabelSpace(tuple(LABELS[label] for label in kept))
    frames = write_dataset(tmp_path / "labels", [only(kept, scene(n)) for n in range(4)], labels)
    model = training.train(Plan(frames, brief), None, tmp_path / "model")
    assert evaluate(model.folder, world / "val", "torch")["things"]["PQ"] > 60
    ours, theirs = (
        load_network(m.card, m.weights).decoder for m in (model, pretrained_model(brief))
    )
    assert torch.equal(ours.answer.weight, theirs.answer.weight) and ours.answer.weight.any()
    assert not torch.equal(ours.negative_bank, theirs.negative_bank)


def test_anchoring_holds_all_but_the_classifier_near_the_start(brief, world, tmp_path):
    def drifts(anchoring):
        stage = replace(brief.student, steps=15, views=15)
        plan = Plan(world / "labels", replace(brief, student=stage, anchoring=anchoring))
        models = training.train(plan, None, tmp_path / str(anchoring)), plan.pretrained
        ours, theirs = (load_network(m.card, m.weights).adapter.state_dict() for m in models)
        names = "read.1.0.weight", "coarse_classes.weight"
        return torch.stack([(ours[name] - theirs[name]).norm() for name in names])

    hidden, classifier = drifts(100) / drifts(0)
    assert hidden < 0.3 < classifier


def test_extra_labels_teach_a_class_that_the_users_frames_never_show(brief, tmp_path):
    own = [scene(seed, things=[(BALL, 40 + 20 * seed, 60, 16)]) for seed in range(4)]
    boxes = [only([BOX], scene(seed, things=[(BOX, 20 * seed, 70, 18)])) for seed in range(2, 7)]
    extra = write_dataset(
        tmp_path / "extra", boxes, LabelSpace((replace(LABELS[BOX], name="Box"),))
    )
    recipe = replace(brief, extra_labels=str(extra), pretrained=None)
    recipe = replace(recipe, student=replace(recipe.student, steps=150, views=150))
    model = training.train(Plan(write_dataset(tmp_path / "own", own), recipe), None, tmp_path / "m")
    unseen = scene(9, things=[(BOX, 50, 60, 18), (BALL, 115, 60, 16)])
    found = Segmenter(model, "torch")(unseen.frame.rgb).semantic()
    assert found[[60, 60, 5, 115], [50, 115, 80, 80]].tolist() == [BOX, BALL, SKY, GRASS]


def test_classes_that_a_set_lacks_are_not_told_apart_on_it():
    label = torch.tensor([[[SKY, GRASS, BOX, VOID]]], dtype=torch.uint8).repeat(1, 50, 1)
    merged = torch.tensor([[True, True, True, False]])
    targets = {"label": label, "weight": (label != VOID).float(), "merged": merged}

    def loss(*answers):
        logits = 30 * torch.eye(4)[list(answers)].T[None, :, None].repeat(1, 1, 50, 1)
        return float(class_loss(logits, targets))

    assert loss(BALL, SKY, BOX, SKY) < 0.05
    assert min(loss(BOX, SKY, BOX, SKY), loss(SKY, SKY, SKY, SKY)) > 1


@pytest.mark.parametrize(
    ("category", "cause"),
    [(CONE, "share no class name"), (replace(LABELS[BOX], is_thing=False), "the same kind")],
)
def test_extra_labels_that_do_not_fit_are_refused(tmp_path, category, cause):
    extra = write_dataset(tmp_path, [only([BOX], scene(0))], LabelSpace((category,)))
    with pytest.raises(SpinoError, match=cause):
        ExtraLabels(Dataset(extra), LABELS, False)


def test_a_class_of_the_same_name_keeps_its_classifier(brief, world):
    start, card = pretrained_model(brief), Plan(world / "labels", brief).student
    labels = LabelSpace((replace(CONE, id=99), LABELS[BALL], LABELS[SKY]))
    student = new_network(replace(card, labels=labels, areas=()))
    start_from(student, start)
    ours = student.adapter.coarse_classes.weight
    theirs = load_network(start.card, start.weights).adapter.coarse_classes.weight
    assert torch.equal(ours[1:], theirs[[BALL, SKY]])
    assert not any(torch.equal(ours[0], row) for row in theirs)


def test_a_restricted_licence_carries_over_and_apache_does_not(brief, world):
    def card(name):
        return Plan(world / "labels", Recipe(pretrained=name)).student

    assert "not for commercial use" in card("street").licence
    assert card("everyday").licence == card(None).licence
