"""The launch file's logic, which is here so that it can be tested without `launch`."""

from collections.abc import Mapping
from pathlib import Path

from spino_ros.core.errors import SpinoError
from spino_ros.data.topics import camera_names
from spino_ros.ros.node.settings import Settings, split_list
from spino_ros.ros.tools.playlist import Playlist, playback_topic
from spino_ros.ros.transport import dds_environment as dds_environment
from spino_ros.runtime.model import share_folder
from spino_ros.system.documents import read_document

PARAMETERS = (
    *("model", "image", "depth", "backend", "precision", "tokens", "record"),
    *("camera_height", "camera_pitch", "target_frame", "drivable_classes"),
)
ARGUMENTS = {
    **{name: ("", Settings.model_fields[name].description) for name in PARAMETERS},
    "source": ("", "A bag, video or folder to play. `image` and `depth` name a bag's topics."),
    "params_file": ("", "A parameter file. The arguments above override it."),
    "namespace": ("", "The node's namespace."),
    "use_sim_time": ("", "true to follow /clock."),
    "rviz": ("false", "true to show the first camera's outputs in RViz."),
    "fixed_frame": ("base_link", "The frame that RViz shows the outputs in metres in."),
}
SHOWN = "image", "overlay", "color", "points", "markers", "scan", "obstacles", "grid"
TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def parameters(given: Mapping[str, str]) -> dict[str, str | bool]:
    """Only the arguments that were given, so that the rest come from the parameter file."""
    chosen = {name: given[name] for name in PARAMETERS if given[name]}
    if given["source"]:
        playlist = Playlist(Path(given["source"]), _topics(given, "image"), _topics(given, "depth"))
        chosen["image"] = ",".join(map(playback_topic, playlist.cameras))
        chosen["depth"] = ",".join(map(playback_topic, playlist.depths))
    return {**chosen, **clock(given)}


def player_arguments(given: Mapping[str, str]) -> list[str]:
    if not given["source"]:
        return []
    topics = [f"--{name}={','.join(_topics(given, name))}" for name in ("image", "depth")]
    return [*topics, str(Path(given["source"]).expanduser().absolute())]


def clock(given: Mapping[str, str]) -> dict[str, bool]:
    """`use_sim_time`, which RViz needs as well to look up TF at a recording's stamps."""
    if not (text := given["use_sim_time"]):
        return {}
    if text.lower() not in TRUTHS:
        raise SpinoError(f"use_sim_time cannot be {text!r}: give true or false.")
    return {"use_sim_time": TRUTHS[text.lower()]}


def params_file(given: Mapping[str, str]) -> Path:
    """launch_ros would only warn of a missing file, and start the node with other settings."""
    path = Path(given["params_file"] or share_folder() / "config" / "perception.yaml").expanduser()
    if not path.is_file():
        raise SpinoError(f"The params_file {path} does not exist: correct the path.")
    return path


def rviz_arguments(given: Mapping[str, str]) -> list[str]:
    return ["-d", str(share_folder() / "config" / "perception.rviz"), "-f", given["fixed_frame"]]


def rviz_remappings(given: Mapping[str, str]) -> list[tuple[str, str]]:
    """Points the RViz config at the first camera, in the namespace that RViz shares."""
    camera = "".join(f"{name}/" for name in camera_names(_topics(given, "image"))[:1] if name)
    return [(f"/spino/{topic}", f"spino/{camera}{topic}") for topic in SHOWN]


def _topics(given: Mapping[str, str], name: str) -> list[str]:
    value = given[name] or _find(read_document(params_file(given), "correct it"), name)
    return list(split_list(value))


def _find(document: object, name: str) -> object:
    """A parameter of ours, however deep the file nests the node in namespaces."""
    if not isinstance(document, dict):
        return None
    if "ros__parameters" in document:
        return document["ros__parameters"].get(name)
    ours = (value for key, value in document.items() if _may_hold_us(str(key), value))
    return next(filter(None, (_find(value, name) for value in ours)), None)


def _may_hold_us(key: str, value: object) -> bool:
    is_node = isinstance(value, dict) and "ros__parameters" in value
    return not is_node or key.rpartition("/")[2] in ("spino", "*", "**")
