"""Things in metres, on rendered scenes whose geometry is known."""

from dataclasses import replace

import numpy as np
import pytest
from render_kit import LENSES, Solid, camera_matrix, first_contact, random_view, render, spilt

from spino_ros import CameraPose, SpinoError, Tracker, Velocities, locate_objects
from spino_ros.scene.tracking import Turn

from kit import BALL, BOX

LENS, POSE, COARSE = LENSES["pinhole"], CameraPose(1.2, 0.15), (144, 248)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("lens", LENSES.values(), ids=LENSES)
def test_a_board_a_box_and_a_cylinder_are_found_where_they_are(lens, seed):
    pose, solids = random_view(seed)
    (truth, depth), solid = render(lens, pose, solids), solids[0]
    optical = (np.linalg.inv(camera_matrix(pose)) @ [*solid.centre, 1])[:3]
    for found, limit in ((truth, 0.05), (spilt(truth), 0.1), (spilt(truth, (1, 0)), 0.1)):
        (one,), (unposed,) = (locate_objects(found, lens, p, depth) for p in (pose, None))
        assert np.linalg.norm(one.position - solid.centre) < limit
        assert np.linalg.norm(unposed.position - optical) < limit
        assert sorted(one.size) == pytest.approx(sorted(solid.size), abs=0.12)
    (one,), contact = locate_objects(truth, lens, pose), first_contact(solid)
    assert np.linalg.norm(one.position[:2] - contact) < 0.05 * np.linalg.norm(contact)
    assert (one.label, one.instance) == (BOX, 1)
    assert one.size[2] == pytest.approx(solid.size[2], abs=0.15)


@pytest.mark.parametrize("roll", [np.pi / 2, np.pi, -np.pi / 2])
def test_a_camera_on_its_side_or_upside_down(roll):
    pose = CameraPose.from_matrix(camera_matrix(CameraPose(1.2, 0.15, roll), yaw=1))
    assert pose.matrix == pytest.approx(camera_matrix(pose), abs=1e-4)
    (one,) = locate_objects(render(LENS, pose, [Solid(4, 0.5)], COARSE)[0], LENS, pose)
    assert one.position == pytest.approx([4, 0.5, 0.85], abs=0.1)


def test_a_camera_that_looks_down_gets_each_plants_centre():
    pose, places = CameraPose(1.0, np.pi / 2), [(0.2, 0.3), (-0.15, -0.4)]
    plants = [Solid(*place, (0.12, 0.12, 0.01), round=True, label=BALL) for place in places]
    truth, depth = render(LENS, pose, plants, COARSE)
    for given in (None, depth):
        found = locate_objects(truth, LENS, pose, given)
        assert np.array([one.position[:2] for one in found]) == pytest.approx(
            np.array(places), abs=0.01
        )
        assert found[0].size[:2] == pytest.approx([0.12, 0.12], abs=0.02)


def test_noisy_depth_with_holes_and_a_thing_without_any():
    truth, depth = render(LENS, POSE, [Solid(4, 1), Solid(5, -1)], COARSE)
    rng = np.random.default_rng(0)
    depth = depth * rng.normal(1, 0.01, depth.shape) * (rng.random(depth.shape) > 0.3)
    depth[truth.instance() == 2] = rng.choice([np.nan, np.inf, -1], (truth.instance() == 2).sum())
    measured, standing = locate_objects(truth, LENS, POSE, depth)
    assert measured.position == pytest.approx([4, 1, 0.85], abs=0.05)
    assert standing.position[:2] == pytest.approx([5, -1], abs=0.2)
    assert [one.instance for one in locate_objects(truth, LENS, None, depth)] == [1]


@pytest.mark.parametrize(
    "solids",
    [
        [Solid(11, 0)],
        [Solid(5, 0, lift=1.5)],
        [Solid(1, 0)],
        [Solid(7, 0), Solid(4, 0, (0.1, 2, 0.8))],
    ],
    ids=["past the range", "above the horizon", "cut by the frame", "behind another"],
)
def test_nothing_is_claimed_of_a_thing_whose_foot_is_not_in_view(solids):
    truth, _ = render(LENS, POSE, solids, COARSE)
    assert (truth.instance() == 1).any()
    assert 1 not in [one.instance for one in locate_objects(truth, LENS, POSE)]


def test_what_cannot_be_placed_is_refused():
    truth, _ = render(LENS, POSE, [Solid(4, 0)], COARSE)
    with pytest.raises(SpinoError, match="calibration is 640x480"):
        locate_objects(truth, replace(LENS, size=(480, 640)), POSE)
    with pytest.raises(SpinoError, match="give a pose or depth"):
        locate_objects(truth, LENS)
    with pytest.raises(SpinoError, match="above the ground"):
        CameraPose(0)


@pytest.mark.parametrize("lens", LENSES.values(), ids=LENSES)
def test_ids_and_velocities_hold_while_the_camera_swings(lens):
    tracker, unaided, velocities, last, ids = Tracker(), Tracker(), Velocities(), None, []
    for step, yaw in enumerate([0, 0.2, -0.05, 0.15, -0.1]):
        solids = [Solid(6, -1.2), Solid(6, 0), Solid(6 - step / 10, 1.2)]
        (truth, depth), matrix = render(lens, POSE, solids, COARSE, yaw), camera_matrix(POSE, yaw)
        turn = None if last is None else Turn(lens, matrix[:3, :3].T @ last[:3, :3])
        tracked, last = tracker(truth, step / 10, turn), matrix
        ids.append([s.instance for s in unaided(truth, step / 10).segments[2:]])
        to_world = matrix @ np.linalg.inv(POSE.matrix)
        found = [one.transformed(to_world) for one in locate_objects(tracked, lens, POSE, depth)]
        found = velocities(found, step / 10)
        assert [one.instance for one in found] == [1, 2, 3]
    assert ids != [[1, 2, 3]] * 5
    wanted = np.array([[0, 0, 0], [0, 0, 0], [-1, 0, 0]])
    assert np.array([one.velocity for one in found]) == pytest.approx(wanted, abs=0.12)
    assert not velocities(found, 0.0)[2].velocity.any()  # the clock has jumped back
