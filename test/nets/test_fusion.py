"""The student's fusion, fed with the answers that training asks for."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from spino_ros.core.card import ModelCard, Thresholds
from spino_ros.core.labels import VOID, LabelSpace
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.nets.fusion import OFFSET_UNIT, Fusion, split_heads
from spino_ros.recipe import Recipe
from spino_ros.runtime.postprocessing.splitting import split_instances
from spino_ros.training.methods.losses import centre_loss, semantic_loss
from spino_ros.training.methods.targets import boundary_targets, centre_targets, semantic_targets

from kit import BALL, BOX, GRASS, LABELS, SKY, same_segments, scene

SIZE = 60, 400
TOUCHING = [(BALL, 330, 30, 12), (BALL, 350, 32, 14), (BOX, 60, 30, 25)]


def perfect_heads(truth):
    targets = {key: torch.tensor(value).float() for key, value in centre_targets(truth).items()}
    zero = split_heads(torch.zeros(1, 5, 1, 1))
    classes = torch.nn.functional.one_hot(torch.tensor(truth.semantic()).long(), len(LABELS))
    parts = [
        20.0 * classes.permute(2, 0, 1),
        targets["centre"].logit(1e-4)[None] - zero[1],
        targets["offset"] / OFFSET_UNIT,
        targets["side"].clamp(min=1).log()[None] - zero[3],
    ]
    return torch.cat(parts)[None]


def fuse(heads, things=LABELS.things, temperature=1, centres=256, stray_score=0.75, **fields):
    classes = (replace(c, is_thing=t) for c, t in zip(LABELS.classes, things, strict=False))
    limits, labels = Thresholds(1e-3, 1e-3, 0.6, 0.6, 0.2, 0.2), LabelSpace(tuple(classes))
    limits = replace(limits, stray_score=stray_score, stray_area=0.2)
    shape = replace(Recipe().student.architecture, temperature=temperature, centres=centres)
    card = ModelCard("student", labels, 99, shape, limits, **fields)
    label, instance, confidence = (values.numpy() for values in Fusion(card)(heads))
    label, instance = split_instances(
        label.astype(np.uint8), instance.astype(np.int32), confidence, card
    )
    return Panoptic.from_maps(label, instance, confidence, heads.shape[2:])


def things_in(found):
    return sorted(segment.label for segment in found.segments if segment.instance)


def test_perfect_heads_give_the_truth_back_and_lose_nothing():
    truth = scene(0, SIZE, TOUCHING).panoptic
    heads = perfect_heads(truth)
    assert same_segments(fuse(heads), truth) > 0.995
    assert things_in(fuse(heads)) == [BALL, BALL, BOX]
    targets = semantic_targets(truth) | centre_targets(truth)
    batch = {key: torch.tensor(value)[None] for key, value in targets.items()}
    assert centre_loss(heads, batch) < 0.01 < centre_loss(heads.roll(3, 3), batch)


def test_a_temperature_lowers_the_confidence_and_keeps_the_classes():
    heads = perfect_heads(scene(0, SIZE, TOUCHING).panoptic)
    heads[:, : len(LABELS)] /= 5
    plain, cooled = fuse(heads), fuse(heads, temperature=2)
    assert same_segments(plain, cooled) > 0.999
    for found, logit in ((plain, 4), (cooled, 2)):
        expected = 255 / (1 + (len(LABELS) - 1) * np.exp(-logit))
        assert np.median(found.confidence()) == round(expected)


def test_the_majority_decides_a_things_class():
    heads = perfect_heads(scene(0, SIZE, TOUCHING).panoptic)
    heads[0, BALL, 10:20, 40:80] = 30
    assert fuse(heads).semantic()[15, 60] == BOX


def test_a_second_peak_does_not_split_a_thing():
    heads = perfect_heads(scene(0, SIZE, TOUCHING).panoptic)
    heads[0, -4, 20, 45] = 5
    heads[0, -2, :, :58] -= 0.3
    assert things_in(fuse(heads)) == [BALL, BALL, BOX]


def test_a_thing_without_a_centre_is_still_a_thing_of_its_own():
    heads = perfect_heads(scene(0, SIZE, TOUCHING).panoptic)
    heads[0, -4, :, :200] = -10
    assert things_in(fuse(heads)) == [BALL, BALL, BOX]


@pytest.mark.parametrize(
    ("count", "pitch", "centres"), [(250, 7, 256), (120, 12, 256), (120, 14, 64)]
)
def test_many_things_each_get_an_id(count, pitch, centres):
    """At a pitch of 7 they touch. Past the centres, those that lie apart are still told apart."""
    things = [(BOX, 4 + pitch * (n % 25), 4 + pitch * (n // 25), 3) for n in range(count)]
    truth = scene(0, (72, 26 * pitch), things).panoptic
    found = fuse(perfect_heads(truth), centres=centres)
    assert len(things_in(found)) == count and same_segments(found, truth) > 0.99


def test_a_thing_behind_a_pole_stays_whole_and_scattered_pieces_do_not():
    truth = scene(0, SIZE, [(BOX, 60, 30, 25), (BALL, 200, 30, 9), (BALL, 223, 30, 9)]).panoptic
    truth.ids[:, 45:50] = 1
    heads = perfect_heads(truth)
    heads[0, -4, :, 150:] = -10
    assert things_in(fuse(heads)) == [BALL, BALL, BOX]


def test_a_doubtful_thing_stays_only_with_a_centre_or_if_it_is_large():
    truth = scene(0, SIZE, [(BALL, 30, 30, 9), (BALL, 130, 30, 9), (BOX, 300, 30, 45)]).panoptic
    heads = perfect_heads(truth)
    heads[:, : len(LABELS)] /= 10  # a confidence of 0.71
    assert things_in(fuse(heads)) == [BALL, BALL, BOX]
    heads[0, -4, :, 80:] = -10
    found = fuse(heads)
    assert things_in(found) == [BALL, BOX] and found.semantic()[30, 130] == VOID
    confidence = found.confidence()[truth.instance() == 2].mean() / 255
    assert things_in(fuse(heads, stray_score=confidence + 0.02)) == [BALL, BOX]
    assert things_in(fuse(heads, stray_score=confidence - 0.02)) == [BALL, BALL, BOX]


def test_specks_go():
    heads = perfect_heads(Panoptic(np.ones(SIZE, np.int32), (Segment(SKY),), SIZE))
    heads[0, GRASS, :2, :2] = heads[0, BALL, 30:32, 30:32] = 21
    found = fuse(heads)
    assert (found.semantic()[0, 0], found.semantic()[30, 30]) == (SKY, VOID)


def test_a_speck_is_small_for_its_class():
    heads = perfect_heads(scene(0, SIZE, [(BALL, 30, 30, 4), (BOX, 90, 30, 4)]).panoptic)
    assert things_in(fuse(heads)) == [BALL, BOX]
    assert things_in(fuse(heads, areas=(0.5, 0.5, 0.003, 0.1))) == [BALL]


@pytest.mark.parametrize("is_thing", [False, True])
def test_label_sets_with_only_things_or_only_stuff(is_thing):
    found = fuse(perfect_heads(scene(0, SIZE, TOUCHING).panoptic), [is_thing] * 4)
    assert {bool(segment.instance) for segment in found.segments} == {is_thing}
    assert found.semantic()[30, 60] == BOX


def test_void_and_crowds_teach_nothing():
    table = Segment(BALL, 1), Segment(BALL, 2, crowd=True), Segment(SKY)
    truth = Panoptic(np.array([[3, 3, 1, 1, 1, 2, 2, 0]], np.int32), table, (1, 8))
    assert centre_targets(truth)["known"][0].tolist() == [True] * 5 + [False] * 3
    targets = boundary_targets(truth)
    assert targets["boundary"][0, :5].tolist() == [0, 1, 1, 0, 1]
    assert not targets["boundary_weight"][0, 5:].any()
    void = {"label": torch.full((1, 2, 2), VOID), "weight": torch.ones(1, 2, 2)}
    assert semantic_loss(torch.randn(1, 4, 2, 2), void) == 0
