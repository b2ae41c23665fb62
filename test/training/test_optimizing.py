"""The optimizer, and what the losses ask for."""

import numpy as np
import pytest
import torch

from spino_ros.core.labels import VOID
from spino_ros.nets.adapter import Convolution, convolutions
from spino_ros.training.methods.losses import overlap_loss
from spino_ros.training.optimization.muon import Muon


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_muon_steps_as_torchs_does_on_a_matrix(shape):
    if not hasattr(torch.optim, "Muon"):
        pytest.skip("this torch has no Muon to compare with")
    torch.manual_seed(0)
    start = torch.randn(shape)
    kernel, matrix = (torch.nn.Parameter(w.clone()) for w in (start[..., None, None], start))
    ours = Muon([kernel], [kernel], weight_decay=0.1)
    theirs = torch.optim.Muon([matrix], 1e-3, 0.1, 0.9, adjust_lr_fn="match_rms_adamw")
    for gradient in torch.randn(4, *shape):
        kernel.grad, matrix.grad = gradient[..., None, None].clone(), gradient.clone()
        ours.step()
        theirs.step()
    assert (kernel[..., 0, 0] - matrix).norm() < 0.03 * (start - matrix).norm()


def test_only_weights_before_a_batch_norm_are_hidden():
    network = torch.nn.Sequential(Convolution(3, 4, 3), torch.nn.Conv2d(4, 2, 1))
    assert [block.weight.shape for block in convolutions(network)] == [(4, 3, 3, 3)]


def test_the_overlap_loss_counts_a_thin_class_like_a_wide_one_and_ignores_doubt():
    label = torch.zeros(1, 400, 100, dtype=torch.uint8)
    label[..., :2], label[..., 90:] = 1, VOID
    weight = (label != VOID) & (torch.arange(400) < 300)[:, None]

    def loss(found):
        logits = 30 * torch.nn.functional.one_hot(found.long(), 3).permute(0, 3, 1, 2).float()
        return float(overlap_loss(logits, {"label": label, "weight": weight}))

    assert np.isclose(loss(label.clamp(max=2)), 0, atol=0.01)
    assert np.isclose(loss(label.where(weight, 1)), 0, atol=0.01)
    assert np.isclose(loss(label * 0), 0.5, atol=0.01)
