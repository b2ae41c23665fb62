"""Predictions as polygons to edit."""

import json

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from spino_ros.core.frame import Frame, Sample
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.labelling.formats import labelme
from spino_ros.labelling.outlines import outlines, without_specks

from kit import LABELS


def panoptic(ids, size=None):
    segments = tuple(Segment(2, number) for number in range(1, ids.max() + 1))
    return Panoptic(ids.astype(np.int32), segments, size or ids.shape)


def painted(found):
    ids = np.zeros(found.size, int)
    for number, corners in outlines(found):
        box, mask = labelme.draw("polygon", corners, found.size).within(found.size)
        ids[box][mask] = number
    return ids


def test_the_ground_is_one_rectangle_and_a_hole_lies_on_its_ring():
    ids = np.ones((200, 300), np.int32)
    ids[50:150, 50:150], ids[80:120, 80:120], ids[10:40, 200:260] = 2, 1, 0
    found = outlines(panoptic(ids))
    assert [(one.segment, len(one.corners)) for one in found] == [(1, 4), (2, 4), (0, 4), (1, 4)]
    assert np.array_equal(painted(panoptic(ids)), ids)


def test_nothing_shows_through_between_two_neighbours():
    ids = np.ones((300, 600), np.int32)
    ids[50:250, 50:250] = 2
    wave = 150 + 10 * np.sin(np.arange(200) / 5)
    ids[50:250, 50:250][np.arange(50, 250)[:, None] > wave] = 3
    assert (painted(panoptic(ids))[53:247, 53:247] > 1).all()


def test_specks_go_and_a_small_thing_stays():
    ids = np.ones((400, 500), np.int32)
    ids[100:200, 100:200], ids[300:305, 300:305], ids[150:153, 150:153] = 3, 3, 0
    ids[10, 10], ids[20:25, 20:25] = 2, 4
    cleaned = without_specks(panoptic(ids))
    assert [segment.instance for segment in cleaned.segments] == [1, 3, 4]
    assert np.bincount(cleaned.ids.ravel()).tolist() == [0, 189_975, 10_000, 25]


def test_a_large_frame_gets_corners_at_its_own_size():
    ids = cv2.circle(np.ones((270, 480), np.uint8), (300, 100), 60, 2, -1)
    found = panoptic(ids, (2160, 3840))
    one, other = painted(found) == 2, found.id_map() == 2
    assert (one & other).sum() > 0.96 * (one | other).sum()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    arrays(np.int32, array_shapes(min_dims=2, max_dims=2, max_side=7), elements=st.integers(0, 3))
)
def test_any_map_gives_polygons_inside_its_frame(ids):
    sample = Sample(Frame(np.zeros((*ids.shape, 3), np.uint8), "a"), without_specks(panoptic(ids)))
    shapes = json.loads(labelme.prefill(sample, LABELS))["shapes"]
    assert bool(shapes) == ids.any()
    for points in (np.array(shape["points"]) for shape in shapes):
        assert len(points) > 2 and points.min() >= 0 and (points < ids.shape[::-1]).all()


def test_feathery_plants_take_under_500_corners(shared):
    dataset = Dataset(shared / "field/val")
    for truth in map(dataset.panoptic, (0, 3)):
        found = without_specks(truth)
        assert sum(len(outline.corners) for outline in outlines(found)) < 500
        ours = np.array([255, *(segment.label for segment in found.segments)])[painted(found)]
        pairs = [(truth.semantic() == label, ours == label) for label in range(3)]
        assert np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs if a.any()]) > 0.9
