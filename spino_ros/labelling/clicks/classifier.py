"""From the clicked superpixels of all frames to a class for each superpixel of one."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from spino_ros.labelling.clicks.features import Features, weighted_mean

SHARPNESS, RIDGE = 1.5, 0.05
COLOR, CONTRAST = 0.1, 20.0  # the weight of a like colour; and a distance in Lab
LOCAL, LOCAL_REACH = 0.3, 18.0  # the further weight of a like colour nearby; and cells
GAIN, ROUNDS = 5.0, 3  # of the mean field
MAX_EXAMPLES = 1000  # from other frames, so that a click takes no longer in a large folder
KEPT_FRAMES = 12


class Example(NamedTuple):
    frame: str
    superpixel: int
    label: int


class Classifier:
    """Kernel ridge regression on the difference between the clicks and a prior.

    A click speaks for all that looks like it in any frame, and more so for its own surroundings.
    """

    def __init__(self, features: Callable[[str], Features]) -> None:
        self._features = features
        self._rows: Callable[[str], dict[tuple[str, int], Tensor]]
        self._rows = lru_cache(KEPT_FRAMES)(lambda frame: {})
        self._described = lru_cache(4 * MAX_EXAMPLES)(self._describe)

    def __call__(
        self, frame: str, examples: Sequence[Example], prior: Callable[[str], Tensor]
    ) -> Tensor:
        """(n, classes) probabilities. `prior` gives a frame's scores before any click."""
        scores, features = prior(frame), self._features(frame)
        if examples := _bounded(examples, frame):
            priors = {one: prior(one) for one in {example.frame for example in examples}}
            wanted = F.one_hot(torch.tensor([e.label for e in examples]), scores.shape[1])
            residual = wanted - torch.stack([priors[e.frame][e.superpixel] for e in examples])
            places = [(example.frame, example.superpixel) for example in examples]
            clicked = self._stacked(places)
            gram = _kernel(clicked, clicked) + RIDGE * torch.eye(len(places))
            scores = scores + (torch.linalg.solve(gram, residual).T @ self._alike(frame, places)).T
        scores = GAIN * scores.contiguous()
        for example in examples:
            if example.frame == frame:  # whatever its neighbours say
                scores[example.superpixel, example.label] += 2 * GAIN
        probability = scores.softmax(1)
        for _ in range(ROUNDS):
            votes = weighted_mean(probability, features.neighbours, features.weights)
            probability = (scores + GAIN * votes).softmax(1)
        return probability

    def _alike(self, frame: str, places: list[tuple[str, int]]) -> Tensor:
        """(places, n): the kernel, of which a click adds only its own row."""
        rows, features = self._rows(frame), self._features(frame)
        for stale in rows.keys() - set(places):
            del rows[stale]
        if new := [place for place in places if place not in rows]:
            every = _Described.of(frame, features, slice(None))
            rows.update(zip(new, _kernel(self._stacked(new), every), strict=True))
        return torch.stack([rows[place] for place in places])

    def _describe(self, frame: str, superpixel: int) -> "_Described":
        return _Described.of(frame, self._features(frame), slice(superpixel, superpixel + 1))

    def _stacked(self, places: list[tuple[str, int]]) -> "_Described":
        described = (self._described(*place) for place in places)
        return _Described(*map(torch.cat, zip(*described, strict=True)))


class _Described(NamedTuple):
    frames: Tensor
    directions: Tensor
    colors: Tensor
    centres: Tensor

    @staticmethod
    def of(frame: str, features: Features, part: slice) -> "_Described":
        colors, centres = features.superpixels.colors[part], features.superpixels.centres[part]
        frames = torch.full([len(colors)], hash(frame))
        return _Described(frames, features.directions[part].float(), colors, centres)


def _kernel(one: _Described, other: _Described) -> Tensor:
    alike = (one.directions @ other.directions.T).sub_(1).mul_(SHARPNESS).exp_()
    same_color = torch.cdist(one.colors, other.colors).div_(-CONTRAST).exp_()
    near = torch.cdist(one.centres, other.centres).div_(-LOCAL_REACH).exp_()
    near *= one.frames[:, None] == other.frames
    return alike.mul_(near.mul_(LOCAL).add_(COLOR).mul_(same_color).add_(1 - COLOR))


def _bounded(examples: Sequence[Example], frame: str) -> list[Example]:
    """All of this frame's, and of the others as many of each class as there is room for."""
    seen, ranks = Counter[int](), {}
    for example in examples:
        if example.frame != frame:
            seen[example.label] += 1
            ranks[example] = seen[example.label]
    others = sorted(ranks, key=ranks.__getitem__)[:MAX_EXAMPLES]
    return [example for example in examples if example.frame == frame] + others
