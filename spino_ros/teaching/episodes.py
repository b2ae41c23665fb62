"""What the few-shot decoder trains on: episodes of the known classes, and pseudo-episodes."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from spino_ros.augmentation.geometric import crop_and_resize
from spino_ros.core.frame import Sample
from spino_ros.core.labels import VOID
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.core.resize import Size
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.nets.fewshot import match_summaries
from spino_ros.nets.student import Student
from spino_ros.system.progress import progress
from spino_ros.teaching.clusters import CENTRAL, central_regions
from spino_ros.teaching.summary import summarise
from spino_ros.teaching.view_features import (
    Frames,
    ViewFeatures,
    Views,
    augment_example,
    extract_features,
    labels_on,
    view_features,
)

SHOTS, QUERIES = 5, 4
SUPPORT_TOKENS = 800
MISS = 3.0  # against a false hit: at even odds, the decoder learns to say too little
UNKNOWN = -1e4  # the logit of a class that the student is not to know


def episode_views(
    student: Student,
    truth: Dataset,
    recording: Sequence[Sample],
    size: Size,
    most: int,
    rng: Generator,
) -> tuple[Frames, Frames]:
    """Views of labelled frames, and of the recording's with their clusters for labels."""
    labelled, others = (rng.permutation(len(one))[:most].tolist() for one in (truth, recording))
    real = [
        view_features(student, truth[index], size, SHOTS + 1, rng)
        for index in progress(labelled, "Making episodes", len(labelled))
    ]
    pseudo = [
        _clustered_views(student, recording[index], size, rng)
        for index in progress(others, "Making pseudo-episodes", len(others))
    ]
    return real, pseudo


def _clustered_views(student: Student, sample: Sample, size: Size, rng: Generator) -> Views:
    view = crop_and_resize(sample, None, size, False)
    plain = extract_features(student, view)
    regions = central_regions(view.frame.rgb, plain.features.permute(1, 2, 0)).astype(np.int32)
    view = Sample(view.frame, Panoptic(regions, tuple(map(Segment, range(CENTRAL))), size))
    changed = (extract_features(student, augment_example(view, size, rng)) for _ in range(SHOTS))
    return [plain._replace(labels=labels_on(plain.logits, view)), *changed]


def episodes(
    real: Frames, pseudo: Frames, count: int, rng: Generator
) -> list[list[dict[str, Tensor]]]:
    """`count` real episodes, and as many pseudo-episodes."""
    negatives = torch.empty(0, len(real[0][0].features))  # as for examples from the robot's world

    def posed(support: Frames, queries: Views, label: int) -> Iterator[dict[str, Tensor]]:
        summary = summarise(support, label, negatives, rng, SUPPORT_TOKENS)[None]
        for query in queries:
            cues = match_summaries(query.tokens(), summary)[0]
            yield {"cues": cues, "mask": query.labels == label}

    supports = range(math.ceil(count / QUERIES))
    return [
        [episode for _ in supports for episode in posed(*choose(frames, rng))]
        for choose, frames in ((_real, real), (_pseudo, pseudo))
    ]


def _real(frames: Frames, rng: Generator) -> tuple[Frames, Views, int]:
    """A known class, hidden from the student. As on a robot, half the queries may lack it."""
    shown = [_labels_in(views[0]) for views in frames]
    counts = Counter(label for labels in shown for label in labels)
    label = rng.choice(sorted(n for n in counts if counts[n] > 1) or sorted(counts) or [VOID])
    holders = rng.permutation([i for i, labels in enumerate(shown) if label in labels] or [0])
    shots = holders[: rng.integers(1, max(2, min(SHOTS + 1, len(holders))))].tolist()
    support = [frames[i][: max(2, SHOTS // len(shots))] for i in shots]
    others = [view for i, views in enumerate(frames) if i not in shots for view in views]
    showing = [view for i in holders[len(shots) :] for view in frames[i]]
    pools, hidden = [showing or others or frames[0], others or frames[0]], partial(_hide, label)
    chosen = [hidden(views[rng.integers(len(views))]) for views in pools * (QUERIES // 2)]
    return [list(map(hidden, views)) for views in support], chosen, label


def _pseudo(frames: Frames, rng: Generator) -> tuple[Frames, Views, int]:
    """A cluster of one frame: some of its views are the support, and the others ask."""
    views = frames[int(rng.integers(len(frames)))]
    views = [views[i] for i in rng.permutation(len(views))]
    shots = int(rng.integers(1, SHOTS + 1))
    labels = sorted(set().union(*map(_labels_in, views[:shots]))) or [VOID]
    queries = [views[i] for i in rng.integers(shots, len(views), size=QUERIES)]
    return [[view] for view in views[:shots]], queries, rng.choice(labels)


def _labels_in(view: ViewFeatures) -> set[int]:
    return set(np.flatnonzero(np.bincount(view.labels.numpy().ravel())[:VOID]).tolist())


def _hide(label: int, view: ViewFeatures) -> ViewFeatures:
    known = torch.arange(len(view.logits)) != label
    return view._replace(logits=view.logits.where(known[:, None, None], UNKNOWN))


def episode_loss(logits: Tensor, targets: dict[str, Tensor]) -> Tensor:
    """Cross-entropy, and one less each query's IoU, by which a small class counts like a large."""
    mask, found = targets["mask"].float(), (2 * logits).sigmoid()
    shared, either = (found * mask).sum((1, 2)), (found + mask - found * mask).sum((1, 2))
    misses = F.binary_cross_entropy_with_logits(logits, mask, pos_weight=mask.new_tensor(MISS))
    return misses + 1 - (shared / (either + 1)).mean()
