"""What topic names say about cameras. Nothing here needs ROS."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

from spino_ros.core.errors import SpinoError

COMPRESSED, COMPRESSED_DEPTH = "/compressed", "/compressedDepth"
TRANSPORTS = COMPRESSED, "/ffmpeg", "/foxglove"
"""What image_transport adds to a camera's topic, the best first."""
COLOUR_STREAMS = "image_rect_color", "image_color", "image_raw", "image"
STREAMS = *COLOUR_STREAMS, "image_rect", "image_rect_raw", "image_mono"
"""Names that one camera's pictures go by, the best first."""
NOT_COLOUR = re.compile(
    r"(depth|disparity|confidence)(?!_?cam)|(^|[/_])(infra(red)?|ir)\d*([/_]|$)", re.IGNORECASE
)
REALSENSE_VIEWER = "/image/data"  # after a stream's name, such as Color_0 or Depth_0
SENSORS = ("color", "rgb", "rgb_raw")


def uncompressed(topic: str) -> str:
    base, _, transport = topic.rpartition("/")
    return base if base and f"/{transport}" in TRANSPORTS else topic


def sibling(topic: str, name: str) -> str:
    return f"{uncompressed(topic).rpartition('/')[0]}/{name}"


def is_rectified(topic: str) -> bool:
    return bool({"rect", "rectified"} & set(re.split("[/_]", topic)))


def find_cameras(image_topics: Collection[str]) -> list[str]:
    """One topic for each camera: its colour stream, raw if there is a raw one."""
    cameras: dict[str, list[tuple[int, bool, str]]] = {}
    for topic in image_topics:
        ours = {sibling(topic, "semantic"), sibling(topic, "panoptic")} <= set(image_topics)
        # A device may be called depth_camera and still have a colour stream.
        *device, stream = uncompressed(topic).removesuffix(REALSENSE_VIEWER).split("/")
        if ours or stream == "zstd" or NOT_COLOUR.search("/".join([*device[-1:], stream])):
            continue
        if "depth" in device and device[-1] not in SENSORS:
            continue
        if stream in STREAMS:
            camera = "/".join(device[:-1] if device and device[-1] in SENSORS else device)
            rank = STREAMS.index(stream)
        else:
            camera, rank = uncompressed(topic), len(STREAMS)
        cameras.setdefault(camera, []).append((rank, topic != uncompressed(topic), topic))
    return sorted(min(choices)[2] for choices in cameras.values())


def camera_names(topics: Sequence[str]) -> list[str]:
    """The part of each topic that tells it from the others. One camera needs no name."""
    if len(topics) < 2:
        return [""] * len(topics)
    paths = [uncompressed(topic).strip("/").split("/") for topic in topics]
    spare = min(map(len, paths)) - 1
    start = min(spare, _shared_start(paths))
    end = min(spare - start, _shared_start([path[::-1] for path in paths]))
    names = ["_".join(path[start : len(path) - end]) for path in paths]
    if len(set(names)) < len(names):
        raise SpinoError(f"image names a camera twice ({', '.join(topics)}): list each once.")
    return names


def _shared_start(paths: list[list[str]]) -> int:
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))
