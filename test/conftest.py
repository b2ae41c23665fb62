import os
import shutil
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pytest
import yaml
from filelock import FileLock, Timeout
from hypothesis import settings

from spino_ros.data.footage import street_frames
from spino_ros.data.sources import Source
from spino_ros.ros.transport import private_network
from spino_ros.system.hardware import gpu_name

from kit import SHARED, save, scene, spino, write_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ.update(private_network())
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for a test that imports it before we do
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # as Humble always does
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # torch's threads would spin on the other worker's core


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker has DDS to itself, since a node would discover the other's cameras."""
    for item in items:
        if item.get_closest_marker("dds") or "ros" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("dds"))


@pytest.fixture(scope="session")
def common(tmp_path_factory, worker_id):
    """A folder that the workers share. Whoever needs a thing first makes it."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory, common):
    """The user's cache and ROS log stay untouched, but for the backbone's download."""
    from huggingface_hub.constants import HF_HOME

    os.environ["HF_HOME"] = HF_HOME
    os.environ["XDG_CACHE_HOME"] = str(common / "cache")
    os.environ["ROS_HOME"] = str(tmp_path_factory.mktemp("ros"))


@pytest.fixture(scope="session")
def world(common):
    """`labels`, `val`, a `recording`, and a `recipe.yaml` with a tiny random DINOv2."""
    with FileLock(common / "world.lock"):
        if not (common / "world").exists():
            write_world(common / "world")
    return common / "world"


def write_world(folder):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    write_dataset(folder / "labels", map(scene, range(4)))
    write_dataset(folder / "val", map(scene, range(100, 106)))
    for seed in range(10, 22):
        save(folder / "recording" / f"{seed}.png", scene(seed).frame.rgb)
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, image_size=56)
    Dinov2Model(config).save_pretrained(folder / "dino")
    tiny = {"backbone": str(folder / "dino"), "blocks": [-1], "depth": 1}
    limits = {"thing_area": 0.003}
    recipe = {
        "generator": {
            "tokens": 700,
            "architecture": {**tiny, "widths": [8, 8, 8], "scales": [0.6, 1], "outliner": None},
            "thresholds": limits,
            **{"steps": 100, "batch": 2, "views": 60, "learning_rate": 0.02},
        },
        "student": {
            "tokens": 35,
            "architecture": {**tiny, "widths": [16, 16, 16, 16]},
            "thresholds": limits,
            **{"steps": 400, "batch": 3, "views": 500, "learning_rate": 0.02},
        },
        "decoder": {"frames": 4, "episodes": 40, "steps": 30},
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))


@pytest.fixture(scope="session")
def toy(world, request):
    """The folder of a model that `spino learn` made of the toy world."""
    inputs = world / "labels", world / "recording", "--config", world / "recipe.yaml"
    try:
        FileLock(world / "toy.lock").acquire(timeout=0).lock.release()
    except Timeout:  # another worker is learning it, so this one makes the other slow fixture
        request.getfixturevalue("street")
    with FileLock(world / "toy.lock"):
        if not (world / "toy.work/report.html").exists():
            done = spino("learn", *inputs, "-o", world / "toy")
            assert done.returncode == 0, done.stderr
    return world / "toy"


@pytest.fixture
def toy_copy(toy, tmp_path):
    return shutil.copytree(toy, tmp_path / "copy")


@pytest.fixture(scope="session")
def street(common):
    """The bundled model with all of its graphs, where first use will find it."""
    from spino_ros.runtime.first_use import exported
    from spino_ros.runtime.model import Model

    with FileLock(common / "street.lock"):
        if not exported(Model.open("street")):
            done = spino("export", "street")
            assert done.returncode == 0, done.stderr
        return exported(Model.open("street"))


@pytest.fixture(scope="session")
def unmerged(street, common):
    """`street` without token merging, where rounding can tip which tokens are kept."""
    from spino_ros.export.onnx_export import export
    from spino_ros.runtime.model import Model

    with FileLock(common / "unmerged.lock"):
        if not (folder := common / "unmerged").exists():
            shape = replace(street.card.architecture, merged_blocks=0)
            copy = Model.open("street").copy_to(folder)
            replace(copy, card=replace(street.card, architecture=shape)).write_card()
            export(folder, half=bool(gpu_name()))
    return Model.open(folder)


@pytest.fixture(scope="session")
def footage():
    """Real frames: cars on a street behind a railing, and then a passer-by."""
    if folder := os.environ.get("SPINO_FOOTAGE"):  # the GPU kit's copy, of every third frame
        return [frame.rgb for frame in islice(Source([Path(folder)]), 0, 20, 4)]
    return [frame.rgb for frame in islice(street_frames(), 3, 63, 12)]


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the sample data is not beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def kitti(shared):
    return shared / "kitti"


@pytest.fixture(scope="session")
def ros():
    import rclpy

    rclpy.init(args=[], signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
    yield
    rclpy.shutdown()


@pytest.fixture
def rig(ros, tmp_path):
    from ros_kit import Rig

    made = Rig(tmp_path)
    yield made
    made.close()
    assert not made.process or "Traceback" not in made.log
