"""What a user sees of the command when something is wrong, and the demo."""

import subprocess
import sys

import numpy as np
import pytest

from spino_ros.data.sources import Source

from bag_kit import compressed, write_bag
from kit import BALL, refusal, save, scene, spino


def test_help_imports_nothing_heavy():
    program = (
        "import sys, spino_ros.cli.main; "
        "assert not {'numpy', 'torch', 'cv2', 'rclpy', 'pydantic'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
    assert "evaluate" in spino("--help").stdout


def test_mistakes_get_one_line(toy, world, tmp_path):
    (tmp_path / "bad.png").write_text("text")
    out = tmp_path / "out"
    assert "does not exist" in refusal("evaluate", "nowhere", world / "val")
    assert "holds no labels" in refusal("evaluate", toy, tmp_path)
    assert "bad.png is damaged" in refusal("segment", toy, tmp_path / "bad.png", "-o", out)
    assert "already holds other files" in refusal("segment", toy, world / "val", "-o", tmp_path)
    assert "Not a directory" in refusal("segment", toy, world / "val", "-o", tmp_path / "bad.png/x")
    assert "is a generator" in refusal(
        "export", world / "toy.work/generator", "--format", "tensorrt"
    )


@pytest.mark.parametrize(
    ("package", "arguments", "remedy"),
    [
        ("torch", ["fit", "labels", "-o", "out"], "`train` extra"),
        ("rclpy", ["demo"], "source your ROS 2"),
        ("openvino", ["evaluate", "toy", "val", "--backend", "openvino"], "`cpu` extra"),
        ("tensorrt", ["export", "toy", "--format", "tensorrt"], "`gpu` extra"),
    ],
)
def test_a_missing_runtime_is_named_with_its_remedy(
    toy, world, tmp_path, package, arguments, remedy
):
    (tmp_path / f"{package}.py").write_text(f"raise ModuleNotFoundError('none', name='{package}')")
    line = refusal(*arguments, cwd=world, PYTHONPATH=str(tmp_path))
    assert package in line and remedy in line


@pytest.mark.dds
def test_the_demo_saves_an_overlay_of_every_frame(toy, tmp_path):
    for number in range(4):
        sample = scene(0, (121, 161), [(BALL, 30 + 30 * number, 60, 14)])
        save(tmp_path / "my frames" / f"{number}.png", sample.frame.rgb)
    (tmp_path / "demo.mp4").write_text("an earlier video")
    done = spino("demo", "my frames", "--model", toy, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("demo-2.mp4: 4 frames") and "frames/s, latency" in done.stdout
    assert (tmp_path / "demo.mp4").read_text() == "an earlier video"
    frames = list(Source([tmp_path / "demo-2.mp4"]))
    balls = [np.nonzero(f.rgb[60, :, 0] > f.rgb[60, :, 1] + 40.0)[0].mean() for f in frames]
    assert balls == pytest.approx([30, 60, 90, 120], abs=3)


@pytest.mark.dds
def test_the_demo_of_a_bag_reports_no_loss(toy, tmp_path):
    """Its frames take unequal times, and are large enough for DDS to lose."""
    sizes = [(240, 400), (240, 400), (720, 1200)] * 30
    pictures = {size: compressed(scene(0, size).frame.rgb) for size in set(sizes)}
    bag = write_bag(tmp_path / "bag", [("/cam/image/compressed", pictures[s]) for s in sizes])
    done = spino("demo", bag, "--model", toy, "-o", tmp_path / "out.mp4")
    assert "90 frames" in done.stdout and "lost" not in done.stderr
