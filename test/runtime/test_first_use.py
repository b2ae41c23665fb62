"""A model without graphs is exported into the cache when it is first used."""

import shutil
import subprocess
import sys

import pytest

from spino_ros import Segmenter, SpinoError
from spino_ros.runtime import cache, first_use
from spino_ros.runtime.backends import openvino
from spino_ros.runtime.model import Model

from kit import ROOT, save, scene

RGB = scene(50).frame.rgb


def test_a_change_to_the_graphs_code_or_the_mask_finds_no_stale_export(toy_copy, tmp_path):
    shutil.copytree(ROOT / "spino_ros", tmp_path / "spino_ros")
    program = (
        "import sys; from spino_ros.runtime import first_use as f; "
        "print(f.cached_copy(f.Model.open(sys.argv[1])))"
    )

    def cached():
        return subprocess.check_output([sys.executable, "-c", program, toy_copy], cwd=tmp_path)

    places = [cached(), cached()]
    with (tmp_path / "spino_ros/nets/fusion.py").open("a") as code:
        code.write("REACH = 2\n")
    places.append(cached())
    save(toy_copy / "ego.png", RGB)
    assert places[0] == places[1] and len({*places, cached()}) == 3
    assert all(
        [*cache.PACKAGE.glob(pattern)] for pattern in (*first_use.EXPORT_CODE, openvino.CODE)
    )


def test_first_use_exports_into_the_cache_and_not_the_package(street):
    assert not street.folder.is_relative_to(ROOT)
    bundled = Model.open("street").folder
    assert {file.name for file in bundled.iterdir()} == {
        "README.md",
        "calibration.npz",
        "card.json",
        "weights.safetensors",
    }
    assert sum(file.stat().st_size for file in bundled.iterdir()) < 10e6


def test_without_the_export_extra_first_use_gives_the_command(toy_copy, monkeypatch):
    (toy_copy / "probe.npz").unlink()
    monkeypatch.setattr(first_use, "EXPORT_NEEDS", ["a_package_that_is_not_installed"])
    with pytest.raises(SpinoError, match=r"spino export .*copy -o DIR"):
        Segmenter.load(toy_copy, "openvino")
