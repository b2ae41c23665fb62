"""Steady classes, least confidences and regions of interest."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from spino_ros import Panoptic, SpinoError, Steadier
from spino_ros.core.labels import VOID
from spino_ros.core.panoptic import Segment
from spino_ros.core.roi import placed

from kit import BALL, BOX, GRASS, SKY

SIZE, PATCH = (120, 160), np.s_[40:70, 60:100]
TEXTURE = cv2.resize(np.random.default_rng(0).integers(90, 170, (15, 40, 3), np.uint8), (320, 120))


def found(label=None, instance=0, confidence=150, shift=0, ground=SKY):
    """One class everywhere, but for a patch."""
    labels, instances = np.full(SIZE, ground), np.zeros(SIZE, int)
    if label is not None:
        labels[PATCH], instances[PATCH] = label, instance
    maps = (np.roll(one, -shift, 1) for one in (labels, instances))
    return Panoptic.from_maps(*maps, np.full(SIZE, confidence, np.uint8), SIZE)


def played(frames, drivable=(), speed=0, period=0.1, last_picture=None):
    steadier = Steadier()
    pictures = [TEXTURE[:, speed * n : speed * n + 160] for n in range(len(frames))]
    pictures[-1] = pictures[-1] if last_picture is None else last_picture
    pairs = enumerate(zip(frames, pictures, strict=True))
    return [steadier(*pair, n * period, drivable) for n, pair in pairs]


@pytest.mark.parametrize(
    ("usual", "odd"),
    [((GRASS,), ()), ((), (GRASS,)), ((BALL, 1), ()), ((BALL, 1), (BOX, 1)), ((BALL, 1), (VOID,))],
)
def test_one_odd_frame_changes_nothing_while_the_camera_pans(usual, odd):
    frames = [found(*(odd if n == 5 else usual), shift=4 * n) for n in range(6)]
    steadied, wanted = played(frames, speed=4)[-1], found(*usual, shift=20)
    assert (steadied.packed() != wanted.packed()).mean() < 0.005
    assert steadied.areas().all()


def test_a_lasting_change_comes_through_within_a_second():
    results = played([found()] * 20 + [found(GRASS)] * 10)
    assert np.array_equal(results[-1].semantic(), found(GRASS).semantic())


@pytest.mark.parametrize(
    ("new", "options"),
    [
        (found(BALL, 1, confidence=70), {}),
        (found(GRASS, confidence=70), {"drivable": [SKY]}),
        (found(VOID, confidence=70), {"drivable": [SKY]}),
        (found(VOID, confidence=0, ground=VOID), {}),
        (found(GRASS, confidence=250), {}),
        (found(GRASS), {"period": 2}),
        (found(GRASS), {"period": -0.1}),
        (found(GRASS), {"last_picture": TEXTURE[:, :160] + np.uint8(70)}),
        (found(GRASS), {"last_picture": TEXTURE[:, 160:]}),
    ],
    ids=["thing", "obstacle", "void", "blind", "sure", "pause", "jump", "colour", "cut"],
)
def test_what_is_never_held_back(new, options):
    result = played([found(confidence=255)] * 10 + [new], **options)[-1]
    assert np.array_equal(result.packed(), new.packed())


def test_a_least_confidence_voids_its_class_alone():
    one = found(BALL, 1, confidence=150)
    assert np.array_equal(one.confident({BALL: 0.58, SKY: 0}).packed(), one.packed())
    sure = one.confident({BALL: 0.6})
    assert np.array_equal(sure.semantic(), found(VOID).semantic())
    assert [segment.label for segment in sure.segments] == [SKY]


def test_a_region_goes_back_to_its_place_in_the_frame():
    whole = placed(replace(found(BALL, 1), size=(480, 640)), (0.5, 0.25, 1, 0.75))
    assert whole.boxes().tolist() == [[320, 120, 640, 360], [440, 200, 520, 260]]
    assert not whole.confidence()[:118].any() and whole.confidence()[122:358, 322:].all()
    with pytest.raises(SpinoError, match="from 0 to 1"):
        placed(whole, (100, 100, 300, 200))


@given(arrays(np.int32, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 4)))
def test_windows_and_areas_are_scipys(ids):
    panoptic = Panoptic(ids, (Segment(0),) * 4, ids.shape)
    boxes = ndimage.find_objects(ids, 4)
    wanted = [[b[1].start, b[0].start, b[1].stop, b[0].stop] if b else [0] * 4 for b in boxes]
    assert panoptic.windows().tolist() == wanted
    assert panoptic.areas().tolist() == [(ids == number).sum() for number in range(1, 5)]
