"""What the folds' networks see in the frames that they never saw, kept to try fusions on."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spino_ros.core.card import ModelCard
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import Size, resize_image, resize_map
from spino_ros.data.datasets.background import Unlabelled, background_of
from spino_ros.evaluation.metrics import Scores
from spino_ros.nets.device import best_device, placement
from spino_ros.nets.sam import load_sam
from spino_ros.nets.weights import load_network
from spino_ros.runtime.backends.torch import sam_predictor
from spino_ros.runtime.model import Model
from spino_ros.runtime.postprocessing.generator_fusion import fuse_maps, fuse_with_masks
from spino_ros.system.files import atomic
from spino_ros.training.plan import Plan


class HeldOut:
    def __init__(self, plan: Plan, indices: Sequence[int], folder: Path) -> None:
        self._plan, self.indices, self._folder = plan, indices, folder

    @torch.inference_mode()
    def predict(self, generator: Model, fold: Sequence[int]) -> None:
        network = load_network(generator.card, generator.weights)
        network.freeze(*placement())
        for index in (index for index in fold if not self._file(index).exists()):
            maps, _ = network(self.pixels(index, generator.card))
            with atomic(self._file(index)) as draft:
                np.save(draft, (maps * 255).round().byte().cpu().numpy())

    def pixels(self, index: int, card: ModelCard) -> Tensor:
        frame = self._plan.truth[index].frame
        resized = resize_image(frame.rgb, card.input_size(frame.size))
        return torch.tensor(resized[None], device=best_device())

    def maps(self, index: int) -> np.ndarray:
        """The generator's probability of each class, and then of a boundary."""
        return np.load(self._file(index)) / np.float32(255)

    def write_masks(self, index: int, masks: np.ndarray) -> None:
        """`masks` numbers a mask head's things from 1."""
        with atomic(self._file(index, "masks")) as draft:
            np.save(draft, masks)

    def has_masks(self) -> bool:
        return all(self._file(index, "masks").exists() for index in self.indices)

    @torch.inference_mode()
    def fused(self, card: ModelCard, by_masks: bool = False) -> list[Panoptic]:
        """Each frame as a generator with this card would segment it, or with the mask head."""
        name, found = card.architecture.outliner, []
        sam = load_sam(name).to(best_device()) if name else None
        for index, size in zip(self.indices, self._sizes, strict=True):
            maps = self.maps(index)
            if by_masks:
                masks = resize_map(np.load(self._file(index, "masks")), maps[0].shape)
                fused = fuse_with_masks(maps, card, masks)
            else:
                fused = fuse_maps(maps, card, sam and sam_predictor(sam, self.pixels(index, card)))
            found.append(Panoptic.from_maps(*fused, size))
        return found

    def scores(self, predictions: Sequence[Panoptic]) -> dict[str, Any]:
        truth = self._plan.truth
        unlabelled: Unlabelled = "background" if self._plan.background else "void"
        scores = Scores(truth.labels, background_of(truth, None, unlabelled))
        for index, found in zip(self.indices, predictions, strict=True):
            scores.add(truth.panoptic(index), found)
        return scores.summary()

    @cached_property
    def _sizes(self) -> list[Size]:
        return [self._plan.truth.panoptic(index).size for index in self.indices]

    def _file(self, index: int, kind: str = "maps") -> Path:
        return self._folder / f"{index}.{kind}.npy"
