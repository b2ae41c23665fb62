"""The generator's things, from a promptable segmenter's masks."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from spino_ros import Segmenter, SpinoError, recipe
from spino_ros.core.card import Architecture, ModelCard, Thresholds
from spino_ros.core.labels import VOID
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.runtime.model import Model
from spino_ros.runtime.postprocessing import sam_prompting
from spino_ros.runtime.postprocessing.generator_fusion import fuse_maps
from spino_ros.training import plan
from spino_ros.training.fit import fit_generator
from spino_ros.training.plan import Plan

from kit import BALL, BOX, GRASS, LABELS, same_segments, scene

SIZE = 100, 200
SHAPE = Architecture("dino", (1,), 16, (8, 8, 8), 1)
CARD = ModelCard("generator", LABELS, 9, SHAPE, Thresholds(1e-3, 0, 0.5, 0.5, 0.9))


def patch(left, right, top=30, bottom=70):
    mask = np.zeros(SIZE, bool)
    mask[top:bottom, left:right] = True
    return mask


def seen(*things, boundary=None):
    """The heads' maps for things on grass, given as (label, mask)."""
    maps = np.zeros((len(LABELS) + 1, *SIZE), np.float32)
    for label, mask in things:
        maps[label] += 0.8 * mask
    maps[GRASS] = 1 - maps.sum(0)
    maps[-1] = 0 if boundary is None else 0.6 * boundary
    return maps


def answering(*masks, asked=None):
    """Offers those of the (mask, IoU) that lie under the point."""

    def ask(x, y):
        if asked is not None:
            asked.append((x, y))
        point = int(y * SIZE[0]), int(x * SIZE[1])
        return [(mask * np.float32(2) - 1, iou) for mask, iou in masks if mask[point]]

    return ask


def test_a_faint_boundary_and_two_masks_part_two_things():
    left, right = patch(20, 60), patch(60, 100)
    maps = seen((BALL, left | right), boundary=patch(57, 63))
    assert len(np.unique(fuse_maps(maps, CARD, None)[1])) == 2
    _, found, _ = fuse_maps(maps, CARD, answering((left, 0.9), (right, 0.8), (left | right, 0.6)))
    assert np.array_equal(found, left + 2 * right)


def test_a_part_and_the_surroundings_lose_to_the_whole_thing():
    whole = patch(20, 100)
    masks = (patch(21, 50, 31, 60), 1.0), (whole, 0.6), (patch(0, 200, 10, 90), 1.0)
    label, found, _ = fuse_maps(seen((BOX, whole)), CARD, answering(*masks))
    assert np.array_equal(found, whole)
    assert np.array_equal(label, np.where(whole, BOX, GRASS))


def test_a_thing_has_one_class_and_its_blur_goes_to_the_stuff_behind():
    whole = patch(20, 100)
    maps = seen((BOX, patch(19, 80)), (BALL, patch(80, 100)))
    label, _, _ = fuse_maps(maps, CARD, answering((whole, 0.9)))
    assert np.array_equal(label, np.where(whole, BOX, GRASS))


def test_a_thing_that_is_outlined_in_parts_stays_whole():
    whole, wheels = patch(20, 120), (patch(20, 55), patch(85, 120))
    ask = answering(*((wheel, 0.9) for wheel in wheels))
    label, found, _ = fuse_maps(seen((BOX, whole), boundary=whole), CARD, ask)
    assert np.array_equal(label == BOX, whole)
    assert len(np.unique(found[whole])) == 1


def test_a_row_of_things_stays_apart_though_one_has_no_outline():
    row = [patch(left, left + 30) for left in range(20, 140, 30)]
    maps = seen((BOX, patch(20, 140)), boundary=patch(20, 140))
    _, found, _ = fuse_maps(maps, CARD, answering(*((one, 0.9) for one in row[:3])))
    assert len({found[one][-1] for one in row} - {0}) == 4


def test_a_clear_boundary_takes_a_thing_out_of_another_class_s_outline():
    rider, bike = patch(20, 80), patch(80, 100)
    maps = seen((BOX, rider), (BALL, bike))
    maps[-1] = 0.8 * patch(78, 82)
    label, _, _ = fuse_maps(maps, CARD, answering((rider | bike, 0.9)))
    assert np.array_equal(label, np.select([rider, bike], [BOX, BALL], GRASS))


def test_a_thing_without_a_good_mask_is_still_found():
    from_sam, missed = patch(20, 60), patch(120, 160)
    ask = answering((from_sam, 0.9), (missed, 0.1))
    label, found, _ = fuse_maps(seen((BALL, from_sam), (BOX, missed)), CARD, ask)
    assert np.array_equal(found, from_sam + 2 * missed)
    assert (label[missed] == BOX).all()


def test_a_small_neighbour_of_another_class_outlives_the_fringe():
    big, small = patch(20, 100), patch(100, 101, 30, 60)
    label, _, _ = fuse_maps(seen((BOX, big), (BALL, small)), CARD, answering((big, 0.9)))
    assert (label[small] == BALL).all()


def test_confidence_is_of_the_final_class_and_doubt_is_not_background():
    card = replace(CARD, labels=replace(LABELS, classes=(LABELS[BALL],)), background=True)
    thing, speck = patch(20, 60), patch(150, 152, 50, 52)
    ball = np.float32(0.8) * (thing | speck)
    label, _, confidence = fuse_maps(np.stack([ball, 1 - ball, 0 * ball]), card, None)
    assert np.array_equal(label, np.where(thing, 0, VOID))
    assert np.array_equal(confidence, np.select([thing, speck], [204, 0], 255))


def test_prompts_are_few():
    whole, asked = patch(20, 180), []
    fuse_maps(seen((BOX, whole)), CARD, answering((whole, 0.9), asked=asked))
    assert len(asked) == 1
    fuse_maps(seen(), CARD, answering(asked=asked))
    assert len(asked) == 1
    fuse_maps(seen((BOX, whole)), CARD, answering(asked=asked))
    assert len(asked) == 1 + sam_prompting.MAX_PROMPTS


def with_outliner(toy, folder, name):
    shutil.copytree(toy.with_name("toy.work") / "generator", folder)
    card = Model.open(folder).card
    return Model(folder, replace(card, architecture=replace(card.architecture, outliner=name)))


def test_sam_draws_a_generators_things_to_the_pixel(toy, tmp_path):
    sample = scene(7, things=[(BALL, 40, 40, 18), (BOX, 115, 80, 16)])
    segmenter = Segmenter(with_outliner(toy, tmp_path / "generator", recipe.SAM))
    found = segmenter(sample.frame.rgb)
    assert segmenter.session._backend._sam
    things, truth = found.instance() > 0, sample.panoptic.instance() > 0
    assert sorted(s.label for s in found.segments if s.instance) == [BALL, BOX]
    assert (things & truth).sum() / (things | truth).sum() > 0.93
    assert same_segments(found, sample.panoptic) > 0.95


def test_only_the_default_outliner_may_be_missing(world, tmp_path, monkeypatch, caplog):
    absent, labels = str(tmp_path / "absent"), Dataset(world / "labels")
    file = tmp_path / "recipe.yaml"
    file.write_text(f"generator:\n  architecture:\n    outliner: {absent}")
    asked = recipe.Recipe.load(file)
    with pytest.raises(SpinoError, match=r"The outliner .*absent cannot be loaded"):
        fit_generator(Plan(labels, asked), tmp_path / "model")
    monkeypatch.setattr(plan, "SAM", absent)
    asked = replace(asked, generator=replace(asked.generator, steps=1, views=1))
    assert fit_generator(Plan(labels, asked), tmp_path / "model").card.architecture.outliner is None
    assert "cannot be downloaded" in caplog.text
    monkeypatch.setattr(plan, "load_sam", bool)
    resumed = fit_generator(Plan(labels, asked), tmp_path / "model")
    assert resumed.card.architecture.outliner is None
