"""The range of each large layer's input, which 8-bit integers must span."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from spino_ros.augmentation.photometric import color_jitter, corrupt
from spino_ros.core.errors import DamagedModel, first_line
from spino_ros.core.resize import resize_image
from spino_ros.core.synthetic_frame import synthetic_frame
from spino_ros.data.sampling import sample_evenly
from spino_ros.data.sources import Source
from spino_ros.nets.student import Student
from spino_ros.runtime.backends.torch import eager
from spino_ros.runtime.model import NPZ_FAULTS, REMEDY, Model
from spino_ros.system.files import atomic

CALIBRATION_FRAMES = 12
MIN_LINEAR_WIDTH = 256  # a smaller layer takes longer to scale than to multiply
MIN_CHANNELS, MIN_KERNEL = 32, 8192  # of a convolution, likewise
DARK = 5  # times

Ranges = dict[str, np.ndarray]
"""By a layer's name: the least, the greatest and the mean value (3, c) of each input channel."""


def calibration_frames(source: Source) -> list[np.ndarray]:
    names = set(sample_evenly(source, CALIBRATION_FRAMES))
    return [frame.rgb for frame in source.frames(names)]


def quantized_layers(student: Student) -> dict[str, nn.Module]:
    """In an order that stays the same where a release of transformers renames them."""
    if student.card.architecture.adapter == "paper":  # which is for comparison, as published
        return {}
    layers = (named for named in student.named_modules() if not named[0].startswith("decoder."))
    return {name: layer for name, layer in layers if _is_large(layer)}


def _is_large(layer: nn.Module) -> bool:
    """And has a bias, which takes the shift of its input."""
    if isinstance(layer, nn.Conv2d):
        large = layer.weight.shape[1] >= MIN_CHANNELS and layer.weight.numel() >= MIN_KERNEL
    else:
        large = isinstance(layer, nn.Linear) and min(layer.weight.shape) >= MIN_LINEAR_WIDTH
    return large and layer.bias is not None


def calibrate(model: Model, student: Student, frames: Sequence[np.ndarray]) -> None:
    """Stores the ranges in the model's folder. `student` is frozen, in float32."""
    seen: dict[str, list[Tensor]] = {}

    def record(name: str, layer: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].movedim(1 if isinstance(layer, nn.Conv2d) else -1, 0).flatten(1)
        seen.setdefault(name, []).append(torch.stack([*values.aminmax(dim=1), values.mean(1)]))

    layers, run = quantized_layers(student), eager(student)
    hooks = [one.register_forward_pre_hook(partial(record, name)) for name, one in layers.items()]
    for rgb in _views(frames):
        run(resize_image(rgb, model.card.input_size((rgb.shape[0], rgb.shape[1])))[None].copy())
    for hook in hooks:
        hook.remove()
    found = (torch.stack(seen[name]).unbind(1) for name in layers)
    ranges = [torch.stack([low.amin(0), high.amax(0), mean.mean(0)]) for low, high, mean in found]
    with atomic(model.calibration) as draft:
        np.savez_compressed(draft, *(one.half().numpy() for one in ranges))


def stored_ranges(model: Model, student: Student) -> Ranges:
    if not model.calibration.is_file():
        return {}
    try:
        with np.load(model.calibration) as stored:
            ranges = [values.astype(np.float32) for values in stored.values()]
        return dict(zip(quantized_layers(student), ranges, strict=True))
    except NPZ_FAULTS as error:
        raise DamagedModel(
            f"{model.calibration} is damaged ({first_line(error)}): {REMEDY}."
        ) from error


def _views(frames: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Each frame, and each once more as a worse day might show it: clipping costs the most."""
    rng = np.random.default_rng(0)
    yield synthetic_frame()
    for number, rgb in enumerate(frames):
        rows, columns = (slice(side // 3, side // 2 + 1) for side in rgb.shape[:2])
        yield rgb
        match number % 3:
            case 0:
                yield rgb // DARK
            case 1:
                yield rgb[rows, columns]
            case 2:
                yield corrupt(color_jitter(rgb[::-1].copy(), rng), rng)
