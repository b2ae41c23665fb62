"""Which of a folder's files hold frames. All else in it is named as left out."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from spino_ros.core.errors import short_list
from spino_ros.data.bags.bag import SUFFIXES as BAG_SUFFIXES
from spino_ros.data.images import is_depth_map, is_image
from spino_ros.data.topics import NOT_COLOUR

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = {
    *(".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"),
    *(".mxf", ".ogv", ".ts", ".webm", ".wmv", ".y4m"),
    *(".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"),  # streams with no container
}
TEXT_SUFFIXES = {".csv", ".json", ".log", ".md", ".txt", ".xml", ".yaml", ".yml"}
OURS = {"panoptic", "confidence", "previews", "overlays", "contact_sheet.jpg"}
"""What our commands write beside `images/`."""


def contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """The bags, here or one folder down, and the videos and images, here or in `images/`."""
    own, nested = _listed(folder.iterdir()), _listed(folder.glob("[!.]*/*"))
    if (folder / "images").is_dir():
        own, nested = (
            [path for path in paths if path.relative_to(folder).parts[0] not in OURS]
            for paths in (own, nested)
        )
    own = [path for path in own if not path.is_dir()]
    near = own + [path for path in nested if path.parent.name == "images"]
    bags = [file for file in own + nested if file.suffix.lower() in BAG_SUFFIXES and file.is_file()]
    videos = [file for file in near if file.suffix.lower() in VIDEO_SUFFIXES]
    images = [] if bags and (folder / "metadata.yaml").exists() else [*filter(is_image, near)]
    known, depth = {*bags, *videos, *images}, _depth_beside_colour(videos, images)
    others = [p for p in own + nested if p not in known and p.suffix.lower() not in TEXT_SUFFIXES]
    if others and known:
        names = [str(path.relative_to(folder)) for path in others]
        log.warning(
            "Left out of %s, since they are no frames or lie in a further folder: %s. "
            "To read one, give it as a source of its own.",
            *(folder, short_list(names)),
        )
    return bags, [file for file in videos + images if file not in depth]


def _depth_beside_colour(videos: list[Path], images: list[Path]) -> set[Path]:
    """As in a bag. 16-bit grey pictures that far outnumber the others are a thermal camera's."""
    grey = {*filter(is_depth_map, images)}
    depth = {file for file in videos + images if NOT_COLOUR.search(file.stem)}
    depth |= grey if 3 * len({*images} - grey) >= len(grey) else set()
    if not 0 < len(depth) < len(videos + images):
        return set()
    names = short_list([file.name for file in videos + images if file in depth])
    log.warning("Left out, since they are depth or infrared beside colour frames: %s.", names)
    return depth


def _listed(paths: Iterable[Path]) -> list[Path]:
    """All but the hidden ones, in counting order, which puts frame 9 before frame 10."""
    return sorted(
        (path for path in paths if not path.name.startswith(".")),
        key=lambda file: (re.sub(r"\d+", lambda number: number[0].zfill(24), str(file)), file),
    )
