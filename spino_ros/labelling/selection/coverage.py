"""Choosing the frames whose patches come nearest to all the patches of a recording."""

from collections.abc import Iterable

import numpy as np

SAMPLES, FRAME_SAMPLES = 4000, 30  # the fewest patches that stand for the recording, and a frame
ALIKE, MARGIN = 0.7, 0.1  # cosines: where DINOv2's patches start to show the same kind of thing
RARITY = 0.5  # at 0 every patch weighs the same, and at 1 every kind of patch does


def greedy_coreset(
    candidates: list[np.ndarray],
    count: int,
    known: Iterable[np.ndarray] = (),
    needs: list[np.ndarray] | None = None,
    seed: int = 0,
) -> list[int]:
    """Each next frame is the one that adds the most to those before it, and to the `known` ones.

    A frame is (patches, d), of unit length. `needs` has a weight for each candidate's patches.
    """
    share, random = max(FRAME_SAMPLES, SAMPLES // len(candidates)), np.random.default_rng(seed)
    drawn = [random.permutation(len(patches))[:share] for patches in candidates]
    parts = [patches[some] for patches, some in zip(candidates, drawn, strict=True)]
    samples = np.concatenate(parts, dtype=np.float32)
    blocks = np.array_split(samples, len(samples) // 500 + 1)
    density = np.concatenate([np.count_nonzero(part @ samples.T > ALIKE, 1) for part in blocks])
    weights = density.clip(1) ** -RARITY
    if needs:
        weights *= np.concatenate([need[some] for need, some in zip(needs, drawn, strict=True)])

    def reach(patches: np.ndarray) -> np.ndarray:
        nearest = (patches.astype(np.float32) @ samples.T).max(0)
        # The slope outside the margins still ranks frames once all is roughly covered.
        return ((nearest - ALIKE) / MARGIN).clip(-1, 1) + 0.1 * nearest

    reaches, covered = np.array([*map(reach, candidates)]), np.full(len(samples), -1.1)
    for patches in known:
        covered = np.maximum(covered, reach(patches))
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = (reaches - covered).clip(0) @ weights
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, reaches[chosen[-1]])
    return chosen
