"""The mask head's targets and selection, fed with the answers that training asks for."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.nets.masks.head import EMBEDDING, SEED_STRIDE, Proposals
from spino_ros.nets.masks.selection import Selection, onto_peaks
from spino_ros.recipe import Recipe
from spino_ros.training.methods.masks import mask_targets, with_seeds

from kit import BALL, BOX, SKY, scene


def parted(things, count=256, quality=3.0):
    """Each thing has an embedding of its own, and each mask is all that is like its seed."""
    torch.manual_seed(0)
    truth = Panoptic(things, tuple(Segment(BOX, n + 1) for n in range(things.max())), things.shape)
    heat = torch.tensor(mask_targets(truth)["centreness"]).float()[None, None]
    codes = F.normalize(torch.randn(things.max() + 1, EMBEDDING), dim=1)
    embedding, wanted = codes[things].permute(2, 0, 1)[None], (heat > 0).float()
    selection = Selection(count, Recipe().student.thresholds)
    seeds, heights = selection.seeds(F.max_pool2d(heat, SEED_STRIDE).logit(0.01), wanted)
    owners = F.max_pool2d(torch.tensor(things)[None].float(), SEED_STRIDE)[0].long()
    owners, ones = owners[seeds[..., 0], seeds[..., 1]], torch.ones(1, count)
    sides = torch.tensor(things).flatten().bincount()[owners].sqrt()
    ellipses = torch.zeros(1, count, 2), sides.log()[..., None].expand(-1, -1, 2)
    proposals = Proposals(seeds, 20 * codes[owners], -14 * ones, *ellipses, quality * ones)
    best, logit = selection.claims(proposals, heights, embedding, wanted)
    return ((best + 1) * (logit > 0)).numpy()


def pairs(things, found):
    return {*zip(things.ravel().tolist(), found.ravel().tolist(), strict=True)}


def test_things_of_every_size_come_out_whole_and_apart():
    things = np.zeros((64, 160), np.int32)
    things[:, :100], things[20:60, 80:130], things[10:12, 30:32], things[4:6, 150:156] = 1, 2, 3, 4
    found = parted(things)
    assert len(pairs(things, found)) == len(np.unique(found)) == 5


def test_two_hundred_things_that_touch_are_told_apart():
    things = np.kron(np.arange(1, 201).reshape(10, 20), np.ones((6, 6), np.int32)).astype(np.int32)
    found = parted(things, 1024)
    assert len(pairs(things, found)) == 200  # none is cut
    assert len(np.unique(found)) > 195


def test_a_mask_that_doubts_itself_claims_nothing():
    things = np.pad(np.ones((8, 8), np.int32), 4)
    assert parted(things).any() and not parted(things, quality=-3).any()


@pytest.mark.parametrize(
    ("wholeness", "kept"), [(0, 2), (Recipe().student.thresholds.wholeness, 1)]
)
def test_a_whole_thing_beats_a_part_of_it_that_scores_a_little_more(wholeness, kept):
    """As a bike does its saddlebag."""
    embedding = torch.zeros(1, EMBEDDING, 48, 48)
    embedding[0, 0], embedding[0, 1, :16, :16] = 1, 1
    kernels, zeros = 20 * torch.eye(EMBEDDING)[None, :2], torch.zeros(1, 2, 2)
    seeds, quality = torch.tensor([[[12, 12], [4, 4]]]), torch.tensor([[0.7, 0.75]]).logit()
    proposals = Proposals(seeds, kernels, zeros[0, :1] - 10, zeros, zeros + 7, quality)
    selection = Selection(2, replace(Recipe().student.thresholds, wholeness=wholeness))
    best, _ = selection.claims(proposals, torch.ones(2), embedding, torch.ones(1, 1, 48, 48))
    assert len(best.unique()) == kept


def test_a_frame_may_have_fewer_places_than_seeds():
    things = np.pad(np.ones((4, 4), np.int32), 2)
    assert len(pairs(things, parted(things))) == 2


@pytest.mark.parametrize("stride", [1, 2, 4])
def test_the_fall_off_is_centred_alike_at_every_stride(stride):
    seed, offset = torch.tensor([[[5, 9]]]), torch.tensor([[[3.0, -1.0]]])
    kernel, zero = torch.zeros(1, 1, EMBEDDING), torch.zeros(1, 1)
    proposal = Proposals(seed, kernel, zero, offset, torch.ones(1, 1, 2), zero)
    weights = proposal.masks(torch.zeros(1, EMBEDDING, 48 // stride, 48 // stride), stride).exp()
    places = torch.arange(48 // stride) * stride + (stride - 1) / 2
    centre = [float(weights.sum(axis).flatten() @ places / weights.sum()) for axis in (3, 2)]
    assert centre == pytest.approx([13.5, 17.5], abs=0.02)


def view_of(truth):
    return {name: torch.tensor(values) for name, values in mask_targets(truth).items()}


def test_seeds_lie_in_their_owners_and_a_small_thing_gets_its_share():
    view = view_of(scene(0, (100, 200), [(BOX, 60, 50, 40), (BALL, 160, 30, 4)]).panoptic)
    drawn = [with_seeds(view, np.random.default_rng(seed)) for seed in range(20)]
    seeds, owners, centres = (
        torch.cat([v[k] for v in drawn]) for k in ("seeds", "owners", "centre")
    )
    blocks = F.max_pool2d(view["things"][None].float(), SEED_STRIDE)[0]
    assert torch.equal(blocks[seeds[:, 0], seeds[:, 1]], owners.float())
    assert 0.15 < (owners == owners.max()).float().mean() < 0.5
    assert {*map(tuple, centres.round().tolist())} == {(50, 60), (30, 160)}


def test_a_low_peak_is_trained_as_often_as_a_high_one_and_only_for_its_own_thing():
    torch.manual_seed(0)
    things, heat = torch.zeros(1, 16, 48, dtype=torch.int32), torch.zeros(1, 1, 8, 24)
    things[..., :24], things[..., 24:36], things[..., 36:44] = 1, 2, 3
    heat[0, 0, 4, [2, 9, 14, 23]] = torch.tensor([0.9, 0.2, 0.9, 0.9])  # the third thing has none
    owners, seeds = torch.tensor([[1] * 600 + [3] * 50]), torch.zeros(1, 650, 2, dtype=torch.long)
    columns = onto_peaks(seeds, owners, things, heat.logit(0.01))[0, :, 1]
    places, counts = columns[:600].unique(return_counts=True)
    assert places.tolist() == [0, 2, 9] and counts.min() > 160
    assert not columns[600:].any()


def test_a_crowd_gets_no_seeds():
    table = Segment(BALL, 1, crowd=True), Segment(SKY)
    view = view_of(Panoptic(np.repeat([[1, 1, 2, 2]], 4, 0).astype(np.int32), table, (4, 4)))
    assert not with_seeds(view, np.random.default_rng(0))["owners"].any()
    assert view["known"][0].tolist() == [False, False, True, True]


def test_sampled_cells_favour_small_things_and_still_measure_every_area():
    ids = np.ones((80, 120), np.int32)
    ids[10:70, 10:60], ids[40:43, 100:102] = 2, 3
    truth = Panoptic(ids, (Segment(0), Segment(1, 1), Segment(1, 2)), ids.shape)
    view = {name: torch.from_numpy(values) for name, values in mask_targets(truth).items()}
    drawn = [with_seeds(view, np.random.default_rng(seed)) for seed in range(10)]
    under = [ids[tuple(one["cells"].numpy().T)] for one in drawn]
    areas = [np.bincount(u, one["cell_weights"], 4) for u, one in zip(under, drawn, strict=True)]
    assert np.mean(areas, 0) == pytest.approx(np.bincount(ids.ravel()), rel=0.05)
    assert len(under[0]) < ids.size / 6 and np.mean([np.sum(u == 3) for u in under]) > 5
