"""Frozen networks from Hugging Face, and the pictures that they take."""

from contextlib import suppress
from functools import partial
from typing import Any

import torch
import transformers

from spino_ros.core.errors import SpinoError, first_line

MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's, on 0 to 255


def pretrained(kind: Any, role: str, name: str, attention: str = "sdpa") -> Any:
    """`kind` is a class of transformers, and `name` a model's name on the hub, or its folder."""
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    load = partial(
        kind.from_pretrained,
        name,
        attn_implementation=attention,
        dtype=torch.float32,  # whatever it is stored in
        use_safetensors=True,
        trust_remote_code=False,
    )
    with suppress(OSError, ValueError):  # asks no server once the model is in the cache
        return load(local_files_only=True).requires_grad_(False)
    try:
        return load().requires_grad_(False)
    except (OSError, ValueError) as error:
        raise SpinoError(
            f"The {role} {name} cannot be loaded ({first_line(error)}): check its name and "
            "connect to the internet once, or copy a model that was exported elsewhere."
        ) from error
