"""Label sets that lack things or stuff, partial labels, and frames of mixed sizes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from spino_ros import Segmenter
from spino_ros.core.labels import VOID, LabelSpace
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.recipe import Recipe
from spino_ros.runtime.segment import segment
from spino_ros.training.fit import fit_generator
from spino_ros.training.methods.targets import centre_targets
from spino_ros.training.plan import Plan
from spino_ros.training.train import train_student

from kit import BALL, BOX, GRASS, LABELS, SKY, only, save, scene, write_dataset

SIZES = (120, 160), (90, 200), (150, 110), (120, 160)


def generator_of(kept, folder, recipe):
    labels = LabelSpace(tuple(LABELS[label] for label in kept))
    frames = [only(kept, scene(seed, size)) for seed, size in enumerate(SIZES)]
    return fit_generator(
        Plan(write_dataset(folder / "labels", frames, labels), recipe), folder / "generator"
    )


def check(segmenter, kept, background):
    unseen = only(kept, scene(50))
    found, truth = segmenter(unseen.frame.rgb).semantic(), unseen.panoptic.semantic()
    assert (found == truth)[truth != VOID].mean() > 0.85
    assert ((found == VOID)[truth == VOID].mean() > 0.9) == background


@pytest.mark.parametrize(("kept", "background"), [([GRASS], True), ([SKY, GRASS], False)])
def test_one_class_or_stuff_alone(world, tmp_path, kept, background):
    model = generator_of(kept, tmp_path, Recipe.load(world / "recipe.yaml"))
    check(Segmenter(model), kept, background)


@pytest.mark.parametrize(("kept", "scales"), [([SKY, GRASS], 1), ([SKY, GRASS, BALL], 3)])
def test_broad_stuff_alone_is_not_looked_at_close_up(world, tmp_path, kept, scales):
    recipe = Recipe.load(world / "recipe.yaml")
    shape = replace(recipe.generator.architecture, scales=(0.5, 0.75, 1))
    stage = replace(recipe.generator, architecture=shape, steps=2, views=2)
    model = generator_of(kept, tmp_path, replace(recipe, generator=stage))
    assert model.card.architecture.scales == shape.scales[:scales]


def test_things_alone_reach_the_student(world, tmp_path):
    kept, recipe = [BALL, BOX], Recipe.load(world / "recipe.yaml")
    generator = generator_of(kept, tmp_path, recipe)
    check(Segmenter(generator), kept, background=True)
    for seed, size in enumerate(2 * SIZES, 10):
        save(tmp_path / "frames" / f"{seed}.png", scene(seed, size).frame.rgb)
    pseudo = segment(generator.folder, [tmp_path / "frames"], tmp_path / "pseudo")
    plan = Plan(tmp_path / "labels", replace(recipe, student=recipe.student.shortened(0.5)))
    student = train_student(plan, pseudo, tmp_path / "student")
    check(Segmenter(student, "torch"), kept, background=True)


def strokes(ids, _):
    return ndimage.maximum_filter(ids, 61) == ndimage.minimum_filter(ids, 61)


def some_segments(ids, rng):
    return (rng.random(ids.max() + 1) < 0.4)[ids]


def left_half(ids, _):
    return np.arange(ids.shape[1]) < ids.shape[1] / 2


def lower_half(ids, _):
    return np.arange(len(ids))[:, None] > len(ids) / 2


@pytest.mark.parametrize("labelled", [strokes, some_segments, left_half, lower_half])
def test_what_was_skipped_is_no_background(shared, tmp_path, labelled):
    shots, rng, frames = Dataset(shared / "kitti/shots"), np.random.default_rng(0), []
    for sample in (shots[index] for index in range(4)):
        ids = sample.panoptic.ids * labelled(sample.panoptic.ids, rng)
        frames.append(replace(sample, panoptic=replace(sample.panoptic, ids=ids)))
    assert np.mean([(frame.panoptic.ids == 0).mean() for frame in frames]) > 0.4
    assert not Plan(write_dataset(tmp_path, frames, shots.labels)).student.background


def test_the_rest_of_a_room_is_background_to_floor_and_chairs(shared, tmp_path):
    shots = Dataset(shared / "nyu/shots")
    kept = [shots.labels.index(name) for name in ("floor", "chair")]
    labels = LabelSpace(tuple(shots.labels[label] for label in kept))
    truth = Dataset(write_dataset(tmp_path, [only(kept, shots[i]) for i in range(4)], labels))
    assert Plan(truth).student.background
    assert not Plan(truth, Recipe(unlabelled="void")).student.background


def test_a_doubtful_part_of_the_background_says_nothing_of_centres():
    truth = only([BALL], scene(0)).panoptic
    confidence_map = np.full(truth.ids.shape, 255, np.uint8)
    confidence_map[:20] = 0
    known = centre_targets(replace(truth, confidence_map=confidence_map).filled(1))["known"]
    assert np.array_equal(known, confidence_map > 0)
