"""Cross-validation, and what it chooses."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from spino_ros.core.panoptic import Panoptic
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.recipe import Recipe
from spino_ros.runtime.model import Model
from spino_ros.runtime.segment import segment
from spino_ros.training.fit import fit, fit_generator
from spino_ros.training.plan import Plan
from spino_ros.training.validation import held_out as held_out_module
from spino_ros.training.validation.choice import Choice, choose
from spino_ros.training.validation.held_out import HeldOut

from kit import BALL, BOX, LABELS, scene, write_dataset

TOUCHING = [(BALL, 40, 60, 20), (BALL, 75, 60, 20), (BOX, 130, 60, 15)]


def test_no_fold_sees_its_own_frames_and_fit_takes_the_choice(toy, world, tmp_path):
    """A class that one frame alone shows cannot be found when that frame is held out."""
    frames = [scene(seed, things=[(BOX if seed == 0 else BALL, 60, 60, 25)]) for seed in range(3)]
    recipe = Recipe.load(world / "recipe.yaml", pretrained=str(toy))
    recipe = replace(recipe, generator=replace(recipe.generator, steps=240, views=120))
    model = fit(Plan(write_dataset(tmp_path / "labels", frames), recipe), tmp_path / "model")
    folds = tmp_path / "model.work/folds"
    found = [sample.panoptic.semantic()[60, 60] for sample in Dataset(folds)]
    assert found[0] != BOX and found[1:] == [BALL, BALL]
    choice = json.loads((folds / "choice.json").read_text())
    assert choice["qualities"].keys() == {"boundaries", "mask head"}
    assert min(choice["qualities"].values()) > 20
    assert choice["thresholds"] == vars(model.card.thresholds)


@pytest.fixture
def seen(world, tmp_path):
    """Makes held-out maps with the right classes, and with boundaries of some probability."""

    def make(boundary, things=TOUCHING, sam=None, **limits):
        sample, recipe = scene(0, things=things), Recipe.load(world / "recipe.yaml")
        plan = Plan(write_dataset(tmp_path / "labels", [sample]), recipe)
        classes = np.eye(len(LABELS))[sample.panoptic.semantic()].transpose(2, 0, 1)
        held_out = HeldOut(plan, [0], tmp_path)
        np.save(tmp_path / "0.maps.npy", (255 * np.vstack([classes, boundary[None]])).astype("u1"))
        shape = replace(plan.generator.architecture, outliner=sam)
        limits = replace(plan.generator.thresholds, **limits)
        return replace(plan.generator, architecture=shape, thresholds=limits), held_out

    return make


def seam(column, probability):
    return np.tile(abs(np.arange(160) - column) < 1, (120, 1)) * probability


def test_boundaries_that_cut_whole_things_are_overruled_unless_the_user_set_them(seen):
    card, held_out = seen(seam(40, 0.6), TOUCHING[::2])
    choice, (found,) = choose(card, held_out)
    assert choice.thresholds == replace(card.thresholds, split=0.7)
    assert isinstance(found, Panoptic) and len(np.unique(found.instance())) == 3
    assert choose(*seen(seam(40, 0.6), TOUCHING[::2], split=0.5))[0].thresholds.split == 0.5


@pytest.mark.parametrize(("boundary", "parting"), [(0, "mask head"), (1, "boundaries")])
def test_the_mask_head_is_chosen_only_where_it_does_better(seen, boundary, parting):
    truth = scene(0, things=TOUCHING).panoptic.instance().astype(np.int32)
    card, held_out = seen(boundary * (np.diff(truth, prepend=0) != 0))
    held_out.write_masks(0, truth)
    choice, _ = choose(card, held_out)
    assert choice.parting == parting and choice.qualities["mask head"] > 99
    assert choice.applied(card).crowds == (parting == "mask head")


@pytest.mark.parametrize("whole", [True, False])
def test_sam_runs_only_where_it_wins(seen, monkeypatch, whole):
    truth = scene(0, things=TOUCHING).panoptic.instance()
    pieces = truth if whole else np.where(truth == 3, 3 + np.arange(160) // 6, truth.clip(0, 1))

    def predict_masks(x, y):
        return [(np.float32(pieces == pieces[int(120 * y), int(160 * x)]) - 0.5, 0.9)]

    monkeypatch.setattr(held_out_module, "load_sam", lambda name: torch.nn.Identity())
    monkeypatch.setattr(held_out_module, "sam_predictor", lambda sam, pixels: predict_masks)
    card, held_out = seen(np.zeros((120, 160)), sam="sam")
    assert choose(card, held_out)[0].applied(card).architecture.outliner == (
        (whole and "sam") or None
    )


def test_pseudo_labels_teach_no_instances_once_the_mask_head_has_won(world, tmp_path):
    plan = Plan(world / "labels", Recipe.load(world / "recipe.yaml"))
    choice = Choice(plan.generator.thresholds, "mask head")
    model = fit_generator(plan, tmp_path / "generator", choice)
    assert Model.open(model.folder).card.crowds
    segments = segment(model.folder, [world / "val"], tmp_path / "pseudo").panoptic(0).segments
    assert [s.crowd for s in segments] == [LABELS[s.label].is_thing for s in segments]
    assert any(s.crowd for s in segments)
