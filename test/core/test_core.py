"""The types, resizing, the generator's fusion and the static mask."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spino_ros import SpinoError
from spino_ros.core.card import Architecture, ModelCard, Thresholds
from spino_ros.core.drawing import colorize
from spino_ros.core.labels import VOID, LabelSpace
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.core.resize import resize_image, resize_map, token_grid, token_grids
from spino_ros.core.static_mask import apply_static_mask, ego_mask
from spino_ros.runtime.postprocessing.generator_fusion import fuse_maps

from kit import BALL, BOX, GRASS, LABELS, SKY, scene

sides = st.integers(1, 5000)


@given(sides, sides)
def test_every_frame_gets_a_listed_grid_near_the_budget_and_its_shape(height, width):
    rows, columns = grid = token_grid((height, width), 550)
    assert grid in token_grids(550)
    assert rows * columns == pytest.approx(550, rel=0.03)
    if 1 / 8 <= width / height <= 8:
        assert columns / rows == pytest.approx(width / height, rel=0.13)


@pytest.mark.parametrize("size", [(480, 848), (479, 641), (2160, 3840), (90, 60)])
def test_a_marker_comes_back_where_it_was(size):
    frame, box = np.zeros(size, np.uint8), np.s_[-size[0] // 5 :, size[1] // 2 : -size[1] // 7]
    frame[box] = 255
    back = resize_map(resize_image(frame, (320, 448)), size) > 127
    for found, wanted, side in zip(np.nonzero(back), np.nonzero(frame), size, strict=True):
        assert found.mean() == pytest.approx(wanted.mean(), abs=side / 640)


def test_maps_of_a_prediction():
    labels = np.array([[SKY, BALL], [VOID, BALL]], np.uint8)
    instances = np.array([[0, 300], [0, 7]], np.int32)
    found = Panoptic.from_maps(labels, instances, np.array([[255, 51], [0, 102]], np.uint8), (2, 4))
    assert found.segments == (Segment(SKY), Segment(BALL, 7, 0.4), Segment(BALL, 300, 0.2))
    assert found.semantic().tolist() == [[0, 0, 2, 2], [255, 255, 2, 2]]
    assert found.instance().tolist() == [[0, 0, 300, 300], [0, 0, 7, 7]]
    assert found.packed()[:, ::2].tolist() == [[0, 0x2012C], [0xFF0000, 0x20007]]
    assert found.boxes().tolist() == [[0, 0, 2, 1], [2, 1, 4, 2], [2, 0, 4, 1]]
    colors = colorize(found, LABELS)
    assert (tuple(colors[0, 0]), tuple(colors[1, 0])) == (LABELS[SKY].color, (0, 0, 0))
    assert tuple(colors[0, 3]) != tuple(colors[1, 3])


def test_two_classes_cannot_share_a_name():
    with pytest.raises(SpinoError, match="both 'sky'"):
        LabelSpace((LABELS[0], replace(LABELS[1], name="sky")))


@pytest.mark.parametrize(
    ("classes", "boundary", "instances"),
    [
        ("222222222200", "000011000000", "111112222200"),  # the boundary is shared out
        ("222222222222", "000110001010", "111122222222"),  # crumbs join
        ("222220000000", "001000000000", "111110000000"),  # only crumbs: one instance
        ("220002222000", "000000000000", "000001111000"),  # a small blob is void
        ("222333000000", "000000000000", "111222000000"),  # classes part without a boundary
    ],
)
def test_the_papers_size_rules(classes, boundary, instances):
    labels, edges = (np.array([list(map(int, text))], np.uint8) for text in (classes, boundary))
    shape = Architecture("dino", (1,), 16, (8, 8, 8), 1)
    card = ModelCard("generator", LABELS, 9, shape, Thresholds(3 / 12, 0, 0.5, 0.5, 0.5))
    maps = np.concatenate([labels == np.arange(len(LABELS))[:, None, None], edges[None]])
    fused, found, _ = fuse_maps(maps, card, None)
    assert "".join(map(str, found[0])) == instances
    assert np.array_equal(fused == VOID, (labels >= BALL) & (found == 0))


def test_masked_pixels_are_void_and_hidden_things_are_gone():
    truth = scene(0, things=[(BALL, 30, 100, 10), (BOX, 100, 30, 10)]).panoptic
    mask = np.array([[0], [0], [255]], np.uint8)
    hidden = apply_static_mask(truth, mask, LABELS)
    assert [segment.label for segment in hidden.segments] == [SKY, GRASS, BOX]
    assert (hidden.semantic()[80:] == VOID).all()
    assert np.array_equal(hidden.packed()[:80], truth.packed()[:80])


def test_the_ego_mask_is_what_never_moves_and_never_comes_from_void():
    labels = replace(LABELS, classes=(LABELS[0], replace(LABELS[1], name="Ego")))
    table = Segment(0), Segment(1)
    maps = [[2, 2, 2, 0], [2, 2, 0, 0], [0, 1, 0, 0]]
    truths = [Panoptic(np.array([ids], np.int32), table, (1, 4)) for ids in maps]
    assert ego_mask(labels, truths).tolist() == [[255, 0, 0, 0]]
    assert ego_mask(LABELS, truths) is None


def test_an_id_without_a_segment_is_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        Panoptic(np.array([[0, 1, 2]], np.int32), (Segment(0),), (1, 3))
