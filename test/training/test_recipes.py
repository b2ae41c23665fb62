"""Other recipes, and several processes."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml

from spino_ros import Segmenter, SpinoError
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.evaluation.evaluate import evaluate
from spino_ros.nets.backbone import Backbone
from spino_ros.nets.paper.deformable import DeformableAttention, reference_points
from spino_ros.recipe import Recipe
from spino_ros.runtime.model import Model
from spino_ros.runtime.segment import segment
from spino_ros.training.fit import fit_generator
from spino_ros.training.plan import Plan
from spino_ros.training.train import train

from kit import Page, same_segments, scene


@pytest.fixture(scope="module")
def paper(world, tmp_path_factory):
    """The preset, shrunk, on a backbone with registers."""
    from transformers import Dinov2WithRegistersConfig, Dinov2WithRegistersModel

    folder = tmp_path_factory.mktemp("paper")
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "num_hidden_layers": 4, "num_attention_heads": 2, "patch_size": 14}
    Dinov2WithRegistersModel(Dinov2WithRegistersConfig(**sizes)).save_pretrained(folder / "dino")
    tiny = {"backbone": str(folder / "dino")}
    heads = {**tiny, "widths": [32, 32], "tiles": [1, 2], "boundary_tiles": [2]}
    settings = {
        "generator": {"tokens": 130, "architecture": heads, "steps": 150, "learning_rate": 0.01},
        "student": {"tokens": 48, "architecture": tiny, "steps": 40, "batch": 2, "views": 40},
    }
    settings["student"]["learning_rate"] = 0.003
    settings["decoder"] = {"frames": 1, "episodes": 4, "steps": 2}
    (folder / "small.yaml").write_text(yaml.safe_dump(settings))
    return Recipe.load(folder / "small.yaml", "paper")


def test_the_papers_generator_learns(paper, world, tmp_path):
    model = fit_generator(Plan(world / "labels", paper), tmp_path)
    assert evaluate(model.folder, world / "val")["mIoU"] > 80


def test_the_papers_student_fits_a_few_frames_and_exports(paper, world, tmp_path):
    model = train(Plan(world / "labels", paper), world / "labels", tmp_path)
    assert evaluate(model.folder, world / "labels", "onnxruntime")["mIoU"] > 80
    rgb = scene(0, (90, 230)).frame.rgb
    assert (
        same_segments(Segmenter(model, "openvino", "fp32")(rgb), Segmenter(model, "torch")(rgb))
        > 0.99
    )


def test_deformable_attention_reads_where_it_points():
    attention, values = DeformableAttention(12, 1), torch.randn(1, 5, 7, 12)
    attention.offsets.bias.data = torch.tensor([2.0, -1.0]).repeat(24)
    wanted = attention.out(attention.value(attention.value_norm(values)))[:, :-1, 2:]
    read = attention(values.flatten(1, 2), reference_points(5, 7, "cpu"), [values]).view_as(values)
    assert torch.allclose(read[:, 1:, :-2], wanted, atol=1e-5)


def test_the_compiled_backbone_gives_torchs_features(footage):
    backbone = Backbone(replace(Recipe().generator.architecture, blocks=(2, 4)))
    for rows, columns in ((96, 160), (128, 64)):
        image = backbone.normalize(torch.tensor(footage[0][None, :rows, :columns]))
        assert torch.allclose(backbone.compiled_forward(image), backbone(image), atol=0.02)


def test_the_token_budget_is_free_at_run_time(toy, world):
    coarse, fine = (Segmenter.load(toy, tokens=n)(scene(0).frame.rgb) for n in (18, 70))
    assert fine.ids.size > 3 * coarse.ids.size
    assert evaluate(toy, world / "val", tokens=70)["mIoU"] > 80
    with pytest.raises(SpinoError, match="give 9 to 140"):
        Segmenter.load(toy, tokens=500)


def on_two_ranks(*arguments):
    launcher = "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    command = [sys.executable, "-m", *launcher, "--master-port=29583", "-m", "spino_ros"]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


def test_two_ranks_give_the_same_pseudo_labels_and_loss(toy, world, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    generator, pseudo = world / "toy.work/generator", tmp_path / "two"
    on_two_ranks("segment", generator, world / "recording", "-o", pseudo)
    alone = segment(generator, [world / "recording"], tmp_path / "one")
    assert Dataset(pseudo).names == alone.names
    assert evaluate(pseudo, alone.folder)["PQ"] > 99.9
    inputs = world / "labels", world / "recording", "--config", world / "recipe.yaml"
    on_two_ranks("learn", *inputs, "-o", tmp_path / "model")
    assert "Found well: sky, grass" in Page(tmp_path / "model.work/report.html").text
    one, two = (np.mean(Model.open(m).card.losses[-10:]) for m in (toy, tmp_path / "model"))
    assert two == pytest.approx(one, rel=0.2)
