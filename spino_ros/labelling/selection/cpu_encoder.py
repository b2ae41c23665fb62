"""DINOv2's patches on OpenVINO alone. Loading torch and tracing it takes longer than the job."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

from spino_ros.core.card import Architecture
from spino_ros.core.frame import Frame
from spino_ros.core.resize import Size, resize_image, token_grid
from spino_ros.system.hardware import uses_bf16
from spino_ros.system.process import import_openvino

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's
PLAIN = {"model_type": "dinov2", "use_swiglu_ffn": False, "hidden_act": "gelu", "qkv_bias": True}
KEPT_SHAPES = 2


def cpu_encoder(architecture: Architecture, tokens: int) -> Callable[[Frame], np.ndarray] | None:
    """As `PatchEncoder`. None unless the backbone is a plain DINOv2, and can be had."""
    try:
        config = json.loads(_file(architecture.backbone, "config.json").read_bytes())
        weights = _file(architecture.backbone, "model.safetensors")
    except (OSError, ValueError):
        return None
    depth, block = config.get("num_hidden_layers", 0), architecture.blocks[-1]
    block += depth + 1 if block < 0 else 0
    if not (PLAIN.items() <= config.items() and 1 <= block <= depth and weights.is_file()):
        return None
    ov, precision = import_openvino(), "bf16" if uses_bf16() else "f32"

    @lru_cache(KEPT_SHAPES)
    def compiled(grid: Size) -> Any:
        with safe_open(weights, "np") as stored:
            graph = _graph(ov, stored.get_tensor, config, block, grid)
        return ov.Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": precision})

    def encode(frame: Frame) -> np.ndarray:
        (rows, columns), patch = token_grid(frame.size, tokens), config["patch_size"]
        pixels = resize_image(frame.rgb, (rows * patch, columns * patch))
        return compiled((rows, columns))(pixels[None])[0][0, 1:]

    return encode


def _file(backbone: str, name: str) -> Path:
    if Path(backbone).is_dir():
        return Path(backbone, name)
    with suppress(OSError):  # asks no server once the file is in the cache
        return Path(hf_hub_download(backbone, name, local_files_only=True))
    return Path(hf_hub_download(backbone, name))


def _graph(
    ov: Any, stored: Callable[[str], np.ndarray], config: Any, depth: int, grid: Size
) -> Any:
    """From (1, h, w, 3) uint8 to (1, 1 + patches, width), each of unit length."""
    op, patch, heads = ov.opset13, config["patch_size"], config["num_attention_heads"]

    def weight(name: str) -> np.ndarray:
        return stored(name).astype(np.float32, copy=False)

    def linear(name: str, x: Any) -> Any:
        return op.add(op.matmul(x, weight(f"{name}.weight"), False, True), weight(f"{name}.bias"))

    def norm(name: str, x: Any) -> Any:
        plain = op.mvn(x, [-1], True, config["layer_norm_eps"], "inside_sqrt")
        return op.add(op.multiply(plain, weight(f"{name}.weight")), weight(f"{name}.bias"))

    def attention(name: str, x: Any) -> Any:
        parts = (linear(f"{name}.attention.{part}", x) for part in ("query", "key", "value"))
        split = (op.transpose(op.reshape(p, [0, 0, heads, -1], True), [0, 2, 1, 3]) for p in parts)
        mixed = op.transpose(op.scaled_dot_product_attention(*split), [0, 2, 1, 3])
        return linear(f"{name}.output.dense", op.reshape(mixed, [0, 0, -1], True))

    pixels = op.parameter([1, grid[0] * patch, grid[1] * patch, 3], np.uint8)
    mean, std = 255 * np.array([MEAN, STD], np.float32)
    image = op.transpose(op.divide(op.subtract(op.convert(pixels, "f32"), mean), std), [0, 3, 1, 2])
    name = "embeddings.patch_embeddings.projection"
    x = op.convolution(image, weight(f"{name}.weight"), [patch] * 2, [0, 0], [0, 0], [1, 1])
    x = op.add(op.transpose(op.reshape(x, [0, 0, -1], True), [0, 2, 1]), weight(f"{name}.bias"))
    x = op.concat([op.constant(weight("embeddings.cls_token")), x], 1)
    x = op.add(x, _positions(weight("embeddings.position_embeddings")[0], grid))
    for name in (f"encoder.layer.{number}" for number in range(depth)):
        step = attention(f"{name}.attention", norm(f"{name}.norm1", x))
        x = op.add(x, op.multiply(step, weight(f"{name}.layer_scale1.lambda1")))
        step = op.gelu(linear(f"{name}.mlp.fc1", norm(f"{name}.norm2", x)), "erf")
        step = linear(f"{name}.mlp.fc2", step)
        x = op.add(x, op.multiply(step, weight(f"{name}.layer_scale2.lambda1")))
    return ov.Model([op.normalize_l2(norm("layernorm", x), [-1], 1e-12, "max")], [pixels])


def _positions(table: np.ndarray, grid: Size) -> np.ndarray:
    """The table of positions, with the patches' square resized to the grid."""
    side = math.isqrt(len(table) - 1)
    resize = partial(cv2.resize, dsize=grid[::-1], interpolation=cv2.INTER_CUBIC)
    planes = [resize(plane).ravel() for plane in table[1:].T.reshape(-1, side, side).copy()]
    return np.vstack([table[:1], np.transpose(planes)])[None]
