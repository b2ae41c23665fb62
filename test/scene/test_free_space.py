"""Free ground and obstacles, on rendered scenes whose geometry is known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from render_kit import LENSES, Solid, edge_errors, random_view, render, true_scan

from spino_ros import CameraPose, SpinoError, find_free_space
from spino_ros.core.drawing import GRID_COLORS, view_from_above
from spino_ros.core.static_mask import apply_static_mask

from kit import BOX, GRASS, LABELS, SKY

LENS, POSE, COARSE = LENSES["pinhole"], CameraPose(1.2, 0.15), (144, 248)
either = pytest.mark.parametrize("with_depth", [False, True])


def space_of(truth, depth=None, pose=POSE, lens=LENS, **limits):
    return find_free_space(truth, LABELS, ["grass"], lens, pose, depth, **limits)


def ahead(space):
    return space.scan[np.abs(space.bearings).argmin()]


def cell_at(space, x, y):
    grid, origin = space.grid()
    return grid[int((y - origin[1]) / 0.05), int((x - origin[0]) / 0.05)]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("lens", LENSES.values(), ids=LENSES)
def test_the_edge_is_within_5_percent_and_nothing_behind_it_is_free(lens, seed):
    pose, solids = random_view(seed)
    truth, depth = render(lens, pose, solids)
    for given in (None, depth):
        space = space_of(truth, given, pose, lens)
        errors, free_behind = edge_errors(space, solids)
        assert errors.max() < 0.05 and not free_behind
        wanted, central = true_scan(solids, space.bearings), np.abs(space.bearings) < 0.5
        assert np.isfinite(space.scan[central & (wanted < 9.5)]).all()
        assert not np.isnan(space.scan[central]).any()
        assert cell_at(space, *0.85 * solids[0].centre[:2]) == 0
        assert cell_at(space, 0.1, 0) == -1  # below the picture


@either
@pytest.mark.parametrize("kind", ["void", "doubt"])
def test_void_and_doubt_are_unknown_and_what_is_behind_them_still_an_obstacle(kind, with_depth):
    patch = Solid(4.5, 0, (1, 1, 0.001))
    truth, depth = render(LENS, POSE, [patch, Solid(8, 0)], COARSE)
    inside = truth.ids == 3
    changes = {"ids": np.where(inside, 0 if kind == "void" else 2, truth.ids)}
    changes["confidence_map"] = np.where(inside, 60, 230).astype(np.uint8)
    space = space_of(replace(truth, **changes), depth if with_depth else None)
    assert [cell_at(space, x, 0) for x in (3.5, 4.5, 6)] == [0, -1, -1]
    assert np.isnan(ahead(space)) and np.abs(space.obstacles[:, 0] - 8).max() < 0.4
    x, y = (space.clearing()[:, :2] + space.lookout).T
    assert x[np.abs(y) < 0.2].max() == pytest.approx(4, abs=0.1)


def update_costmap(costs, space, x):
    """As Nav2's obstacle layer does for a robot at `x`, with 5 cm cells and y = 0 in row 200."""

    def cells(points):
        return np.floor(np.add(points, (x, 10)) / 0.05).astype(int).tolist()

    for end in cells(space.clearing()[:, :2] + space.lookout):
        cv2.line(costs, cells(space.lookout), end, 0)
    for column, row in cells(space.obstacles[:, :2]):
        costs[row, column] = 100


def test_a_costmap_forgets_what_has_left_but_not_what_has_passed_below_the_picture():
    costs = np.full((400, 400), -1, np.int8)
    kerb, passer_by = (0.3, 1, 0.1), Solid(4, 0.8)
    update_costmap(costs, space_of(render(LENS, POSE, [passer_by], COARSE)[0]), 0)
    assert costs[216, 76:84].max() == 100
    for x in np.arange(0, 4.1, 0.5):
        space = space_of(render(LENS, POSE, [Solid(5.5 - x, 0, kerb)], COARSE)[0])
        update_costmap(costs, space, x)
    assert ahead(space) == np.inf and space.min_range > 1.8  # the kerb is 1.35 m off, and unseen
    assert (costs[192:208, 102:110].max(1) == 100).all()
    assert (costs[210:222, 70:90] == 0).all() and (costs[:, :36] == -1).all()


def test_doubt_along_an_obstacles_edge_does_not_hide_it():
    truth, _ = render(LENS, POSE, [Solid(4, 0)], COARSE)
    rim = np.roll(truth.ids == 3, 2, 0)
    space = space_of(replace(truth, confidence_map=np.where(rim, 60, 230).astype(np.uint8)))
    assert 3.7 < ahead(space) < 4


@either
def test_a_blind_camera_claims_nothing_and_a_bonnet_hides_only_itself(with_depth):
    truth, depth = render(LENS, POSE, [Solid(6, 0)], COARSE)
    mask = np.zeros(COARSE, np.uint8)
    mask[120:], depth[600:] = 255, 0.5
    masked = space_of(apply_static_mask(truth, mask, LABELS), depth if with_depth else None)
    assert ahead(masked) == pytest.approx(6, rel=0.05) and cell_at(masked, 2.3, 0) == -1
    blind = space_of(apply_static_mask(truth, mask | 1, LABELS), depth if with_depth else None)
    assert np.isnan(blind.scan).all() and (blind.grid()[0] == -1).all()
    assert not blind.obstacles.size and not blind.clearing().size


@pytest.mark.parametrize(
    ("lift", "label", "wanted"), [(2.1, BOX, np.inf), (1.5, BOX, 4), (0.6, BOX, 4), (0, GRASS, 4)]
)
def test_depth_finds_what_hangs_in_the_way_or_is_taken_for_ground(lift, label, wanted):
    pose = CameraPose(1.2)
    truth, depth = render(LENS, pose, [Solid(4, 0, (0.02, 1, 0.5), lift=lift, label=label)], COARSE)
    space = space_of(truth, depth, pose)
    assert truth.areas()[2] and ahead(space) == pytest.approx(wanted, abs=0.05)
    assert (space.obstacles[:, 2] <= 2).all() and bool(space.obstacles.size) == (wanted == 4)


def test_depth_finds_a_drop_and_its_holes_hide_no_obstacle():
    truth, depth = render(LENS, POSE, [], COARSE)
    assert ahead(space_of(truth, np.where(depth > 4, 1.6 * depth, depth))) == pytest.approx(
        3.87, abs=0.15
    )
    truth, depth = render(LENS, POSE, [Solid(5, 0)], COARSE)
    for hole in (0, np.nan, np.inf, 50):
        space = space_of(truth, np.where(truth.instance(), hole, depth))
        assert ahead(space) == pytest.approx(5, rel=0.05)


def test_a_camera_that_looks_down_sees_all_around_and_no_further_than_its_picture():
    pose = CameraPose(2.0, np.pi / 2)
    space = space_of(
        render(LENS, pose, [Solid(-0.5, 0, (0.2, 0.4, 0.01), label=SKY)])[0], None, pose
    )
    places = (0.5, 0), (0, 1.2), (-0.2, 0), (-0.7, 0), (1, 0)
    assert [cell_at(space, *place) for place in places] == [0, 0, 0, -1, -1]
    assert space.scan[0] == pytest.approx(0.4, abs=0.02) and np.isnan(ahead(space))


def test_the_view_from_above_has_ahead_up_and_left_to_the_left():
    space = space_of(render(LENS, POSE, [Solid(5, 1.5, (0.02, 1, 1))], COARSE)[0])
    picture = view_from_above(*space.grid(), 0.05, [(5, 1.5, 1, LABELS[BOX])], 10, 400)
    assert picture[199, 140].tolist() == list(LABELS[BOX].color)  # 40 pixels a metre
    assert (picture[130, [120, 280]] == GRID_COLORS[:2]).all()


def test_a_camera_that_sees_no_ground_and_a_grid_that_is_too_large():
    pose = CameraPose(1.2, -1.0)
    space = space_of(render(LENS, pose, [], COARSE)[0], None, pose)
    assert np.isnan(space.scan).all() and (space.grid()[0] == -1).all()
    with pytest.raises(SpinoError, match="raise grid_resolution"):
        space.grid(0.001)
