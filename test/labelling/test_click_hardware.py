"""A click on a thing through the real SAM, on each device and in each precision."""

from contextlib import nullcontext
from dataclasses import replace

import cv2
import numpy as np
import pytest
from transformers import Sam2Config, Sam2Model

from spino_ros.labelling.clicks.frames import Frames, pictures
from spino_ros.nets.sam import load_sam
from spino_ros.recipe import SAM, Recipe

from click_kit import write_pictures
from fake_cuda import fake_cuda
from kit import BALL, scene

SAMPLE = scene(0, things=[(BALL, 40, 70, 24), (BALL, 120, 30, 20)])


@pytest.fixture(scope="module")
def small_sam(tmp_path_factory):
    """Its weights on a quarter of its input's side, which takes a sixteenth of the time."""
    config, folder = Sam2Config.from_pretrained(SAM), tmp_path_factory.mktemp("sam")
    config.prompt_encoder_config.image_size = 256
    config.vision_config.backbone_feature_sizes = [[64, 64], [32, 32], [16, 16]]
    Sam2Model.from_pretrained(SAM, config=config).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("way", ["fp32", "bf16", "cuda"])
def test_sam_draws_the_thing_under_the_points(way, small_sam, world, tmp_path, monkeypatch):
    monkeypatch.setenv("SPINO_BF16", str(int(way == "bf16")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.setattr("spino_ros.labelling.clicks.features.TOKENS", 100)
    shape = replace(Recipe.load(world / "recipe.yaml").generator.architecture, outliner=small_sam)
    frames, ball = Frames(pictures(write_pictures(tmp_path, [SAMPLE])), shape), SAMPLE.panoptic.ids
    on, off = (40 / 160, 70 / 120, 1), (120 / 160, 30 / 120, 0)
    load_sam.cache_clear()
    with fake_cuda() if way == "cuda" else nullcontext():
        frames.prepare("frame0", things=True)
        answers = [frames.prompt("frame0", np.array(points)) for points in ([on], [on, off])]
    for found in answers:
        masks = [cv2.resize(logits, (160, 120)) > 0 for logits, _ in found]
        assert max((mask & (ball == 3)).sum() / (mask | (ball == 3)).sum() for mask in masks) > 0.8
