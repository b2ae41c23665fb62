"""Choosing the frames whose patches come nearest to all the patches of a recording."""

from collections.abc import Iterable

import torch
from torch import Tensor

SAMPLES = 12000  # patches that stand for the recording
ALIKE, MARGIN = 0.7, 0.1  # cosines: where DINOv2's patches start to show the same kind of thing
RARITY = 0.5  # at 0 every patch weighs the same, and at 1 every kind of patch does


def greedy_coreset(
    candidates: list[Tensor],
    count: int,
    known: Iterable[Tensor] = (),
    needs: list[Tensor] | None = None,
    seed: int = 0,
) -> list[int]:
    """Each next frame is the one that adds the most to those before it, and to the `known` ones.

    A frame is (patches, d), of unit length. `needs` has a weight for each candidate's patches.
    """
    share, random = -(-SAMPLES // len(candidates)), torch.Generator().manual_seed(seed)
    drawn = [
        torch.randperm(len(cropped_masks), generator=random)[:share] for cropped_masks in candidates
    ]
    samples = torch.cat(
        [cropped_masks[some] for cropped_masks, some in zip(candidates, drawn, strict=True)]
    )
    density = torch.cat([(part @ samples.T > ALIKE).sum(1) for part in samples.split(1000)])
    weights = density.clamp(min=1).float().cpu() ** -RARITY
    if needs:
        weights *= torch.cat([need[some] for need, some in zip(needs, drawn, strict=True)])

    def reach(cropped_masks: Tensor) -> Tensor:
        nearest = (samples @ cropped_masks.T).amax(1).float().cpu()
        # The slope outside the margins still ranks frames once all is roughly covered.
        return ((nearest - ALIKE) / MARGIN).clamp(-1, 1) + 0.1 * nearest

    reaches, covered = torch.stack([*map(reach, candidates)]), torch.full_like(weights, -1.1)
    for cropped_masks in known:
        covered = torch.maximum(covered, reach(cropped_masks))
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = (reaches - covered).clamp(min=0) @ weights
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = torch.maximum(covered, reaches[chosen[-1]])
    return chosen
