"""The node's decisions that need no DDS, and the files that start it."""

import array
import subprocess
import sys
import time
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

from spino_ros import SpinoError
from spino_ros.data.topics import camera_names, find_cameras
from spino_ros.ros.messages import image_message
from spino_ros.ros.node.frame_statistics import FrameStatistics
from spino_ros.ros.node.settings import Settings
from spino_ros.ros.outputs.topics import SCENE_TOPICS
from spino_ros.ros.tools import launching
from spino_ros.ros.transport import PROFILE_VARIABLES, dds_environment

from kit import ROOT
from ros_kit import header

REALSENSE = [
    f"/camera/camera/{stream}{twin}"
    for stream in (
        "color/image_raw",
        "depth/image_rect_raw",
        "aligned_depth_to_color/image_raw",
        "infra1/image_rect_raw",
    )
    for twin in ("", "/compressed", "/compressedDepth", "/zstd")
]
OURS = [f"/spino/{name}" for name in ("semantic", "panoptic", "image", "overlay/compressed")]
DEFAULTS = {name: default for name, (default, _) in launching.ARGUMENTS.items()}


@pytest.mark.parametrize(
    ("topics", "cameras"),
    [
        (REALSENSE + OURS, ["/camera/camera/color/image_raw"]),
        (["/c/image_raw", "/c/image_mono", "/c/image_rect_color"], ["/c/image_rect_color"]),
        (["/c/image_raw/compressed"], ["/c/image_raw/compressed"]),
        (["/cam0", "/cam1"], ["/cam0", "/cam1"]),
        (["/s/left/image_raw", "/s/right/image_raw"], ["/s/left/image_raw", "/s/right/image_raw"]),
        (["/depth_cam/rgb/image_raw", "/depth_cam/ir/image"], ["/depth_cam/rgb/image_raw"]),
        (["/depth_camera/image_raw", "/depth_camera/depth/image_raw"], ["/depth_camera/image_raw"]),
        (["/rgbd/image", "/rgbd/depth_image"], ["/rgbd/image"]),
        ([f"/d/{name}_0/image/data" for name in ("Color", "Depth")], ["/d/Color_0/image/data"]),
        (OURS, []),
    ],
)
def test_discovery(topics, cameras):
    assert find_cameras(topics) == cameras


@pytest.mark.parametrize(
    ("topics", "names"),
    [
        (["/front/image_raw"], [""]),
        (["/r/front/color/image_raw", "/r/rear/color/image_raw/compressed"], ["front", "rear"]),
        (["/cam0", "/cam1"], ["cam0", "cam1"]),
        (["/a/left/image", "/a/right/image", "/b/left/image"], ["a_left", "a_right", "b_left"]),
        (["/cam/image", "/cam/wide/image"], ["image", "wide_image"]),
    ],
)
def test_camera_names(topics, names):
    assert camera_names(topics) == names


def test_a_camera_cannot_be_listed_twice():
    with pytest.raises(SpinoError, match="twice"):
        camera_names(["/cam", "/cam/compressed"])


def test_a_message_is_filled_without_looking_at_each_byte():
    calls, full_hd = [], np.zeros((1080, 1920, 3), np.uint8)
    sys.setprofile(lambda *_: calls.append(None))
    message = image_message(header(), full_hd)
    sys.setprofile(None)
    assert isinstance(message.data, array.array) and len(message.data) == full_hd.nbytes
    assert len(calls) < 1000


@pytest.mark.parametrize(
    ("kept", "lost"), [(range(60), 0), ([t for t in range(60) if t % 4 < 2], 0.5)]
)
def test_loss_is_told_from_jitter(kept, lost):
    statistics, rng = FrameStatistics(), np.random.default_rng(0)
    statistics.arrivals.extend(
        (time.monotonic(), t / 30 + rng.uniform(0, 0.008), 10**6) for t in kept
    )
    assert statistics.lost_share() == pytest.approx(lost, abs=0.1)


def test_our_profile_never_overrides_the_users():
    assert dds_environment({PROFILE_VARIABLES[0]: "mine.xml"}) == {}
    assert dds_environment({"FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA"}) == {}
    local = {"ROS_LOCALHOST_ONLY": "1", "ROS_STATIC_PEERS": "ignored"}
    for environment, interfaces in (({}, []), (local, ["127.0.0.1"])):
        (path,) = set(dds_environment(environment).values())
        profile = ElementTree.parse(path)
        assert [kind.text for kind in profile.findall(".//{*}type")] == ["SHM", "UDPv4"]
        assert [address.text for address in profile.findall(".//{*}address")] == interfaces


def test_the_parameter_file_and_the_docs_hold_every_parameter():
    values = yaml.safe_load(launching.params_file(DEFAULTS).read_text())["/**"]["ros__parameters"]
    assert list(values) == list(Settings.model_fields)
    assert Settings.parse(values) == Settings()
    assert all(f"`{name}`" in (ROOT / "docs" / "node.md").read_text() for name in values)


def test_launch_arguments_come_before_the_file_only_where_given(tmp_path):
    assert launching.parameters(DEFAULTS | {"model": "123"}) == {"model": "123"}
    (tmp_path / "p.yaml").write_text(
        "other: {ros__parameters: {image: /x}}\n"
        "r1: {spino: {ros__parameters: {image: [/a/im, /b/im]}}}"
    )
    remappings = launching.rviz_remappings(DEFAULTS | {"params_file": str(tmp_path / "p.yaml")})
    assert ("/spino/overlay", "spino/a/overlay") in remappings
    with pytest.raises(SpinoError, match="does not exist"):
        launching.params_file(DEFAULTS | {"params_file": "nowhere.yaml"})


def test_rviz_shows_only_rgb8_images_and_the_outputs_in_metres():
    config = yaml.safe_load((ROOT / "config" / "perception.rviz").read_text())
    displays = [d for d in config["Visualization Manager"]["Displays"] if "Topic" in d]
    shown = {d["Topic"]["Value"]: d["Class"].rpartition("/")[2] for d in displays}
    images = dict.fromkeys(["/spino/image", "/spino/overlay", "/spino/color"], "Image")
    assert shown == images | {
        "/spino/points": "PointCloud2",
        "/spino/markers": "MarkerArray",
        "/spino/scan": "LaserScan",
        "/spino/obstacles": "PointCloud2",
        "/spino/grid": "Map",
    }
    assert list(shown) == [source for source, _ in launching.rviz_remappings(DEFAULTS)]


def test_nav2_reads_our_topics_by_their_types_and_only_clearing_frees_cells():
    config = yaml.safe_load((ROOT / "config" / "nav2.yaml").read_text())
    costmap = config["local_costmap"]["local_costmap"]["ros__parameters"]
    layer = costmap[costmap["plugins"][0]]
    sources = {layer[name]["topic"]: layer[name] for name in layer["observation_sources"].split()}
    for topic, source in sources.items():
        assert SCENE_TOPICS[topic.removeprefix("/spino/")][0].__name__ == source["data_type"]
    assert [topic for topic, source in sources.items() if source["clearing"]] == ["/spino/clearing"]
    assert costmap["track_unknown_space"]


def test_the_node_needs_no_cv_bridge_which_fails_beside_numpy_2():
    program = "import sys; sys.modules['cv_bridge'] = None; import spino_ros.ros.node.main"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
