"""The default augmentation: crop, flip, paste, and then change the colours."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from numpy.random import Generator

from spino_ros.augmentation.copy_paste import Cutouts
from spino_ros.augmentation.geometric import class_balanced_box, crop_and_resize
from spino_ros.augmentation.photometric import color_jitter, corrupt
from spino_ros.core.frame import Sample
from spino_ros.core.resize import Size


@dataclass(frozen=True)
class Augmenter:
    steps: Collection[str]
    zoom: Callable[[Size, Size, Generator], float]
    """Draws a magnification, given the frame's size and the view's."""
    cutouts: Cutouts

    def __call__(self, sample: Sample, size: Size, rng: Generator) -> Sample:
        zoom = self.zoom(sample.frame.size, size, rng)
        box = class_balanced_box(sample, size, zoom, rng) if "crop" in self.steps else None
        view = crop_and_resize(sample, box, size, "flip" in self.steps and rng.random() < 0.5)
        for _ in range(rng.choice([0, 0, 1, 2, 3]) * ("paste" in self.steps)):
            view = self.cutouts.paste(view, zoom, rng)
        rgb = color_jitter(view.frame.rgb, rng) if "jitter" in self.steps else view.frame.rgb
        rgb = corrupt(rgb, rng) if "damage" in self.steps else rgb
        return replace(view, frame=replace(view.frame, rgb=rgb))
