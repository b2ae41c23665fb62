"""Training the few-shot decoder, on episodes of the known classes and on pseudo-episodes."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from spino_ros.core.frame import Frame, Sample
from spino_ros.core.labels import VOID
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.core.progress import progress
from spino_ros.core.resize import Size
from spino_ros.learn.augment import cut
from spino_ros.learn.clusters import CENTRAL, central_regions
from spino_ros.learn.examples import Frames, Seen, see, views_of
from spino_ros.learn.loop import Lesson
from spino_ros.learn.losses import Targets
from spino_ros.learn.recipe import Teaching
from spino_ros.learn.summary import familiar_in, summarise
from spino_ros.learn.views import View
from spino_ros.nets.decoder import Decoder, ask
from spino_ros.nets.student import Student

SHOTS, QUERIES = 5, 4
SUPPORT_TOKENS = 800
MISS = 3.0  # against a false hit: at even odds, the decoder learns to say too little
UNKNOWN = -1e4  # the logit of a class that the student is not to know


def decoder_lesson(
    student: Student,
    truth: Sequence[Sample],
    recording: Sequence[Sample],
    plan: Teaching,
    seed: int,
) -> Lesson:
    @cache
    def drawn() -> list[list[View]]:
        student.adapter.eval()
        size, rng = student.card.input_size(recording[0].frame.size), np.random.default_rng(seed)
        real, pseudo = look_at(student, truth, recording, size, plan, rng)
        return episodes(student.decoder, real, pseudo, plan, rng)

    return lesson_on(student.decoder, drawn, plan)


def lesson_on(decoder: Decoder, drawn: Callable[[], list[list[View]]], plan: Teaching) -> Lesson:
    def draw(step: int, slot: int, rng: Generator) -> View:
        chosen = drawn()[int(rng.random() < plan.pseudo_share)]
        return chosen[rng.integers(len(chosen))]

    return Lesson(
        "few-shot decoder",
        decoder,
        plan,
        draw,
        episode_loss,
        reads="cues",
        plotted=False,
        prepare=drawn,
    )


def look_at(
    student: Student,
    truth: Sequence[Sample],
    recording: Sequence[Sample],
    size: Size,
    plan: Teaching,
    rng: Generator,
) -> tuple[Frames, Frames]:
    """Views of labelled frames, and of the recording's with their clusters for labels."""
    labelled, others = (
        rng.permutation(len(frames))[: plan.frames].tolist() for frames in (truth, recording)
    )
    real = [
        views_of(student, truth[index], size, SHOTS + 1, rng)
        for index in progress(labelled, "Making episodes", len(labelled))
    ]
    pseudo = [
        views_of(student, _clustered(student, recording[index], size), size, SHOTS + 1, rng)
        for index in progress(others, "Making pseudo-episodes", len(others))
    ]
    return real, pseudo


def _clustered(student: Student, sample: Sample, size: Size) -> Sample:
    view = cut(sample, None, size, False)
    regions = central_regions(view.frame.rgb, see(student, view).features.permute(1, 2, 0))
    found = Panoptic(regions.astype(np.int32), tuple(map(Segment, range(CENTRAL))), size)
    return Sample(Frame(view.frame.rgb, view.frame.name), found)


def episodes(
    decoder: Decoder, real: Frames, pseudo: Frames, plan: Teaching, rng: Generator
) -> list[list[View]]:
    """The real episodes, and the pseudo-episodes. The decoder grows familiar with their frames."""
    decoder.familiar.copy_(familiar_in([v for views in (*real, *pseudo) for v in views], rng))
    familiar = decoder.familiar[:0].cpu()  # none, as for any example from the robot's world

    def posed(support: Frames, queries: list[Seen], label: int) -> list[View]:
        summary = summarise(support, label, familiar, rng, SUPPORT_TOKENS)[None]
        return [{"cues": ask(q.tokens(), summary)[0], "mask": q.labels == label} for q in queries]

    supports = range(math.ceil(plan.episodes / QUERIES))
    return [
        [episode for _ in supports for episode in posed(*choose(frames, rng))]
        for choose, frames in ((_real, real), (_pseudo, pseudo))
    ]


def _real(frames: Frames, rng: Generator) -> tuple[Frames, list[Seen], int]:
    """A known class, hidden from the student. As on a robot, a query may not show it."""
    shown = [_labels_in(views[0]) for views in frames]
    label = rng.choice(sorted(set().union(*shown)) or [VOID])
    holders = rng.permutation([i for i, labels in enumerate(shown) if label in labels] or [0])
    shots = holders[: rng.integers(1, max(2, min(SHOTS + 1, len(holders))))].tolist()
    support = [frames[i][: max(2, SHOTS // len(shots))] for i in shots]
    others = [view for i, views in enumerate(frames) if i not in shots for view in views]
    queries = others or frames[0]
    hidden = partial(_hide, label)
    chosen = [hidden(queries[i]) for i in rng.integers(len(queries), size=QUERIES)]
    return [list(map(hidden, views)) for views in support], chosen, label


def _pseudo(frames: Frames, rng: Generator) -> tuple[Frames, list[Seen], int]:
    """A cluster of one frame: some of its views are the support, and the others ask."""
    views = frames[int(rng.integers(len(frames)))]
    views = [views[i] for i in rng.permutation(len(views))]
    shots = int(rng.integers(1, SHOTS + 1))
    labels = sorted(set().union(*map(_labels_in, views[:shots]))) or [VOID]
    queries = [views[i] for i in rng.integers(shots, len(views), size=QUERIES)]
    return [[view] for view in views[:shots]], queries, rng.choice(labels)


def _labels_in(view: Seen) -> set[int]:
    return set(np.flatnonzero(np.bincount(view.labels.numpy().ravel())[:VOID]).tolist())


def _hide(label: int, view: Seen) -> Seen:
    known = torch.arange(len(view.logits)) != label
    return view._replace(logits=view.logits.where(known[:, None, None], UNKNOWN))


def episode_loss(logits: Tensor, targets: Targets) -> Tensor:
    """Cross-entropy, and one less each query's IoU, by which a small class counts like a large."""
    mask, found = targets["mask"].float(), (2 * logits).sigmoid()
    shared, either = (found * mask).sum((1, 2)), (found + mask - found * mask).sum((1, 2))
    misses = F.binary_cross_entropy_with_logits(logits, mask, pos_weight=mask.new_tensor(MISS))
    return misses + 1 - (shared / (either + 1)).mean()
