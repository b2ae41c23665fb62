"""A frame cut into small regions of one colour, so that labels end at the picture's edges."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from spino_ros.core.resize import Size, resize_image, token_grid

COUNT, SIDE = 10_000, 7  # superpixels in a frame; and the pixels that one starts with, each way
COMPACTNESS = 10.0  # the difference in colour that weighs as much as a step of `SIDE`
CHROMA = 1.5  # shadows change lightness alone, so hue says more of where an object ends
ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Superpixels:
    """Each starts as a cell of a grid and stays near it, so a value for each is a small map."""

    ids: np.ndarray
    """(h, w) uint16: each pixel's superpixel. All maps of the frame have this size."""
    colors: Tensor
    """(n, 3): the mean in Lab."""
    centres: Tensor
    """(n, 2): the row and the column, in cells."""

    @staticmethod
    def of(rgb: np.ndarray) -> "Superpixels":
        """SLIC (Achanta et al., 2012), in which a pixel chooses among the nine nearest cells."""
        rows, columns = grid = token_grid((rgb.shape[0], rgb.shape[1]), COUNT)
        size, scale = (rows * SIDE, columns * SIDE), COMPACTNESS / SIDE
        smooth = cv2.GaussianBlur(resize_image(rgb, size), (0, 0), 0.8)
        lab = cv2.cvtColor(smooth / np.float32(255), cv2.COLOR_RGB2LAB) * (1, CHROMA, CHROMA)
        pixels = torch.tensor(np.dstack([lab, *(np.indices(size) + 0.5) * scale])).float()
        cells = pixels.view(rows, SIDE, columns, SIDE, 5).transpose(1, 2).reshape(-1, SIDE**2, 5)
        around, origins = _around(grid, 1), cells.mean(1, keepdim=True)
        means, local, values = origins[:, 0], cells - origins, cells.flatten(0, 1).T.numpy()
        for _ in range(ROUNDS):
            near = means[around] - origins
            distances = torch.baddbmm(near.square().sum(2)[:, None], local, near.mT, alpha=-2)
            ids = around.gather(1, distances.min(2).indices).ravel().numpy()
            areas = torch.tensor(np.bincount(ids, minlength=len(means)))[:, None]
            sums = torch.tensor(np.stack([np.bincount(ids, v, len(means)) for v in values], 1))
            means = torch.where(areas > 0, sums.float() / areas, means)
        ids = ids.reshape(rows, columns, SIDE, SIDE).swapaxes(1, 2).reshape(size)
        tidy = cv2.medianBlur(ids.astype(np.uint16), 3)
        return Superpixels(tidy, means[:, :3].clone(), means[:, 3:] / COMPACTNESS)

    @property
    def size(self) -> Size:
        return self.ids.shape[0], self.ids.shape[1]

    @property
    def grid(self) -> Size:
        return self.size[0] // SIDE, self.size[1] // SIDE

    def sample(self, values: np.ndarray) -> np.ndarray:
        """(n,): a map of the frame, at the centres."""
        rows, columns = (self.centres * SIDE).long().T.numpy()
        return values[rows, columns]

    def affinity(self, reach: int, contrast: float) -> tuple[Tensor, Tensor]:
        """(n, k) each: the superpixels within `reach` cells, and their weights, which sum to 1.

        A weight falls with distance, and to a third with each `contrast` of colour.
        """
        around = _around(self.grid, reach)
        unlike = (self.colors[around] - self.colors[:, None]).norm(dim=2) / contrast
        apart = (self.centres[around] - self.centres[:, None]).square().sum(2) / (2 * reach**2)
        return around.int(), (-unlike - apart).softmax(1)


def _around(grid: Size, reach: int) -> Tensor:
    numbers = np.pad(np.arange(grid[0] * grid[1]).reshape(grid), reach, "reflect")
    return torch.tensor(sliding_window_view(numbers, (2 * reach + 1,) * 2)).flatten(2).flatten(0, 1)
