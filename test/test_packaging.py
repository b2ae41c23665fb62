"""What an installation brings, on each machine that the docs name."""

import os
import re
import subprocess
import sys
from importlib.metadata import requires
from xml.etree import ElementTree

import pytest
import yaml
from packaging.requirements import Requirement

from spino_ros import __version__
from spino_ros.diagnostics.model_checks import CUDA_12

from kit import ROOT, save, scene

PACKAGE = ElementTree.parse(ROOT / "package.xml")


def needs(python, machine="x86_64", extra=""):
    place = {"python_version": python, "platform_machine": machine, "extra": extra}
    every = map(Requirement, requires("spino_ros"))
    return [need for need in every if not need.marker or need.marker.evaluate(place)]


def allows_numpy(requirements, version):
    return all(version in need.specifier for need in requirements if need.name == "numpy")


def test_there_is_one_version_and_the_changelog_starts_with_it():
    first = re.search(r"## (.+)", (ROOT / "CHANGELOG.md").read_text())[1]
    assert PACKAGE.findtext("version") == __version__ == first


def test_humble_gets_what_plays_a_recording():
    assert "rosbag2_storage_mcap" in [element.text for element in PACKAGE.iter("exec_depend")]


def test_numpy_suits_the_distributions_builds_and_has_no_ceiling_elsewhere():
    assert not allows_numpy(needs("3.10"), "2.0") and allows_numpy(needs("3.13"), "9.0")
    assert not allows_numpy(needs("3.10", "aarch64"), "1.21.5")


@pytest.mark.parametrize(
    ("page", "good", "bad"),
    [
        ("README.md", "1.26.4", ["2.0"]),
        ("docs/jetpack-6.md", "1.24.4", ["1.21.5", "1.25"]),
        ("docs/jetpack-7.md", "1.26.4", ["2.0"]),
    ],
)
def test_an_install_beside_ros_keeps_to_its_numpy(page, good, bad):
    (pin,) = re.findall(r"pip install 'src/spino_ros\S+ '(numpy\S+)'", (ROOT / page).read_text())
    assert allows_numpy([Requirement(pin)], good)
    assert not any(allows_numpy([Requirement(pin)], version) for version in bad)


@pytest.mark.parametrize("python", ["3.10", "3.12"])
def test_the_gpu_extra_and_doctors_remedy_are_one_line_of_cuda_12(python):
    extra = set(needs(python, extra="gpu")) - set(needs(python))
    for need in extra:
        need.marker = None
    assert set(map(str, extra)) == {str(Requirement(text)) for text in CUDA_12}


def test_the_source_uses_no_preexec_fn():
    assert not [f for f in ROOT.glob("spino_ros/**/*.py") if "preexec_fn=" in f.read_text()]


def test_the_nav2_recipe_marks_only_the_ground_and_gets_clouds_only_with_our_answers():
    page = (ROOT / "docs/integrations.md").read_text()
    costmap = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    layers = costmap["local_costmap"]["local_costmap"]["ros__parameters"]
    source = layers["semantic_layer"]["front"]
    costly = [kind for kind in source["class_types"] if source[kind]["max_cost"]]
    assert [source[kind]["classes"] for kind in costly] == [["terrain"]]
    assert "obstacle_layer" in layers["plugins"]
    assert source["pointcloud_topic"] == "/spino/points" and "`organize_points: true`" in page


def test_the_gpu_tests_are_set_up_without_ros(tmp_path):
    for name in ("rclpy", "sensor_msgs", "av"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    save(tmp_path / "frames/0.png", scene(0).frame.rgb)
    (tmp_path / "test_one.py").write_text("def test_it(footage): assert footage")
    command = sys.executable, "-m", "pytest", "-p", "conftest", tmp_path / "test_one.py"
    paths = {"PYTHONPATH": f"{tmp_path}:{ROOT / 'test'}", "SPINO_FOOTAGE": f"{tmp_path}/frames"}
    subprocess.run(command, env=os.environ | paths, cwd=tmp_path, check=True)
    subprocess.run([sys.executable, "-c", "import test_gpu"], env=os.environ | paths, check=True)
