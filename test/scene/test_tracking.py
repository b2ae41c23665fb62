"""Sequences whose true ids are known."""

import numpy as np
import pytest

from spino_ros.core.panoptic import Panoptic
from spino_ros.scene.tracking import Tracker

from kit import BALL, BOX, SKY, scene


def ids_of(tracker, things, seconds, seed=0):
    """The tracker's id for each thing, which it gets under shuffled numbers. 0 is hidden."""
    truth = scene(0, things=things).panoptic
    numbers = np.array([0, *np.random.default_rng(seed).permutation(len(things)) + 1])
    found = Panoptic.from_maps(
        truth.semantic(), numbers[truth.instance()], truth.confidence(), truth.size
    )
    tracked = tracker(found, seconds).instance()
    return [int(tracked[truth.instance() == n].max(initial=0)) for n in range(1, len(things) + 1)]


def histories(frames):
    tracker = Tracker()
    return np.array(
        [ids_of(tracker, things, step / 10, step) for step, things in enumerate(frames)]
    ).T


@pytest.mark.parametrize("apart", [0, 8])
def test_two_that_cross_keep_their_ids(apart):
    frames = [[(BALL, 20 + 5 * i, 60, 10), (BALL, 140 - 5 * i, 60 + apart, 10)] for i in range(25)]
    behind, before = histories(frames)
    assert len(set(before)) == 1
    assert set(behind) - {0} == {behind[0]} != {before[0]}


def test_one_that_passes_behind_another_keeps_its_id():
    ball, box = histories([[(BALL, 15 + 6 * i, 60, 8), (BOX, 80, 60, 24)] for i in range(22)])
    assert (ball == 0).sum() >= 4
    assert (set(ball) - {0}, len(set(box))) == ({ball[0]}, 1)


def test_a_stray_speck_that_stretches_a_box_changes_no_id():
    tracker, instances = Tracker(), np.zeros((100, 200), np.int32)
    instances[10:25, 10:30] = 1
    for step, speck in enumerate((0, 1, 0)):
        instances[90:92, 180:182] = speck
        labels = np.where(instances, BALL, SKY)
        found = Panoptic.from_maps(labels, instances, labels, instances.shape)
        assert tracker(found, step / 10).instance()[15, 20] == 1


def test_a_change_of_class_keeps_the_id_and_a_newcomer_gets_a_new_one():
    (ids,) = histories([[(BALL, 30, 60, 10)], [(BOX, 31, 60, 10)], [(BALL, 120, 60, 10)]])
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(
    ("times", "kept"),
    [((10.0, 10.1, 10.2, 10.0), False), ((10, 100), False), ((10, 12, 14), True), ((0, 0), True)],
)
def test_a_jump_of_the_clock_starts_afresh_but_slow_frames_do_not(times, kept):
    tracker = Tracker()
    *earlier, last = (ids_of(tracker, [(BALL, 30, 60, 10)], seconds) for seconds in times)
    assert earlier == [[1]] * len(earlier)
    assert (last == [1]) == kept


def test_what_is_long_gone_is_forgotten():
    (ids,) = histories([[(BALL, 30 if i in (0, 15) else -99, 60, 10)] for i in range(16)])
    assert ids[0] != ids[-1]


def test_ids_wrap_within_16_bits_past_those_in_use():
    tracker, first = Tracker(), (BALL, 30, 60, 10)
    ids_of(tracker, [first], 0)
    tracker._last_id = 65535
    assert ids_of(tracker, [first, (BALL, 120, 60, 10)], 0.1) == [1, 2]


def test_things_are_forgotten_though_the_stamps_stand_still():
    tracker = Tracker()
    ids = [ids_of(tracker, [(BALL, 30 if i in (0, 15) else -99, 60, 10)], 7.0) for i in range(16)]
    assert ids[0] != ids[-1]
