"""A folder's pictures, and the slow work on each, which the user's cache keeps."""

import filecmp
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock

import numpy as np
import torch
from torch import Tensor

from spino_ros.core.card import Architecture
from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Frame
from spino_ros.core.panoptic import Panoptic
from spino_ros.data.folders import contents
from spino_ros.data.images import is_image, opened_picture, read_image
from spino_ros.labelling.clicks.features import Features
from spino_ros.nets import compiled
from spino_ros.nets.backbone import Backbone
from spino_ros.nets.device import placement
from spino_ros.nets.sam import Sam, SamDecoder, load_sam
from spino_ros.runtime.cache import cache_folder, code_digest, mark_used
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.system.files import atomic, digest

log = logging.getLogger(__name__)

MAX_FRAMES = 1000
MAKERS = (
    *("labelling/clicks/features.py", "labelling/clicks/superpixels.py"),
    *("nets/backbone.py", "nets/sam.py", "core/resize.py", "data/images.py"),
)


def pictures(folder: Path) -> dict[str, Path]:
    """By name. `images/` may hold copies of those beside it, since a dataset keeps them there."""
    if not folder.is_dir():
        raise SpinoError(f"{folder} is not a folder: give the one that `spino select` wrote.")
    found: dict[str, Path] = {}
    for path in filter(is_image, contents(folder)[1]):
        first = found.setdefault(path.stem, path)
        if first.name != path.name or not filecmp.cmp(first, path):
            raise SpinoError(f"{first} and {path} would be one frame: rename one of them.")
    if not 0 < len(found) <= MAX_FRAMES:
        raise SpinoError(
            f"{folder} has {len(found)} pictures, and 1 to {MAX_FRAMES} can be labelled: "
            "choose frames with `spino select`."
        )
    for name, path in found.items():
        if name.encode(errors="replace").decode() != name:
            raise SpinoError(f"The name of {str(path)!a} is not UTF-8: rename the file.")
        with opened_picture(path.read_bytes(), path):
            pass
    return found


class Frames:
    """Each method is slow the first time that it gets a frame, and quick from then on."""

    def __init__(self, paths: dict[str, Path], architecture: Architecture) -> None:
        self.paths, self._architecture = paths, architecture
        self.segmenter: Segmenter | None = None
        self._features: dict[str, Features] = {}
        self._answers: dict[str, Panoptic] = {}
        self._encoded: dict[str, list[Tensor]] = {}
        self._preparing = Lock()
        self._decode: Callable[..., Sequence[Tensor]]
        self._widened = lru_cache(1)(lambda name: [t.float() for t in self._encoded[name]])

    def require(self, name: str) -> None:
        if name not in self.paths:
            raise SpinoError(f"There is no frame {name}: reload the page.")

    def read(self, name: str) -> Frame:
        self.require(name)
        return Frame(read_image(self.paths[name]), name, path=self.paths[name])

    def is_ready(self, name: str, things: bool = False) -> bool:
        return name in self._features and (not things or name in self._encoded)

    def prepare(self, name: str, things: bool = False) -> None:
        """Does the slow work for a frame, and with `things` also SAM's."""
        with self._preparing:
            if name not in self._features:
                if self.segmenter:
                    self._answers[name] = self.segmenter(self.read(name).rgb)
                made = self._cached(name, self._architecture.backbone, self._describe)
                self._features[name] = Features.from_tensors(made)
            if things and name not in self._encoded:
                outliner = self._architecture.outliner
                encoded = self._cached(name, outliner, self._encode) if self._sam else []
                if self._sam and not self._encoded:
                    self._decode = _decoder(self._sam, encoded)
                self._encoded[name] = encoded

    def features(self, name: str) -> Features:
        return self._features[name]

    def answer(self, name: str) -> Panoptic | None:
        """That of the model which the labelling started from."""
        return self._answers.get(name)

    @torch.no_grad()
    def prompt(self, name: str, points: np.ndarray) -> list[tuple[np.ndarray, float]]:
        """SAM's logits and their expected IoU, for points as `SamDecoder` takes them."""
        if not self._sam:
            return []
        inputs = torch.tensor(points).float(), *self._widened(name)
        logits, quality = self._decode(*(tensor.to(placement()[0]) for tensor in inputs))
        return list(zip(logits.cpu().numpy(), quality.tolist(), strict=True))

    @cached_property
    def _backbone(self) -> Backbone:
        backbone = Backbone(replace(self._architecture, blocks=(-1,)))
        backbone.place(*placement())
        backbone.dino.set_attn_implementation("sdpa")
        return backbone

    @cached_property
    def _sam(self) -> Sam | None:
        if name := self._architecture.outliner:
            try:
                return load_sam(name).to(placement()[0])
            except SpinoError as error:
                log.warning("%s Until then, things are outlined more roughly.", error)
        return None

    def _describe(self, frame: Frame) -> list[Tensor]:
        return Features.of(frame.rgb, self._backbone).tensors()

    @torch.no_grad()
    def _encode(self, frame: Frame) -> list[Tensor]:
        device, dtype = placement()
        assert self._sam
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            encoded = self._sam.encode(torch.tensor(frame.rgb, device=device)[None])
        return [tensor.half().cpu().contiguous() for tensor in encoded]

    def _cached(
        self, name: str, network: str | None, make: Callable[[Frame], list[Tensor]]
    ) -> list[Tensor]:
        """Mapped from the disk, so that a large folder takes little memory."""
        entry = cache_folder() / "clicks" / digest(self.paths[name], network, code_digest(*MAKERS))
        if not entry.exists():
            made = make(self.read(name))
            with suppress(OSError, RuntimeError), atomic(entry) as draft:  # a full disk is torch's
                torch.save(made, draft)
            if not entry.exists():
                return made
        mark_used(entry)
        return torch.load(entry, mmap=True, weights_only=True)


def _decoder(sam: Sam, encoded: list[Tensor]) -> Callable[..., Sequence[Tensor]]:
    decoder = SamDecoder(sam)
    if not compiled.should_compile(decoder):
        return decoder
    free = [True, *[False] * len(encoded)]
    return compiled.compiled_for(decoder, [torch.ones(2, 3), *encoded], free, placement()[1])
