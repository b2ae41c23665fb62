"""What the player publishes for a source, and where. Nothing here needs ROS."""

from collections.abc import Sequence
from pathlib import Path

from spino_ros.core.errors import SpinoError
from spino_ros.data.bags.bag import Bag
from spino_ros.data.bags.messages import CAMERA_INFO, IMAGE, IMAGE_KINDS, played_as
from spino_ros.data.sources import Source
from spino_ros.data.topics import sibling

PICTURES = "/image_raw"


def playback_topic(topic: str) -> str:
    """Under a name of its own, so that it never mixes with a live camera's frames."""
    return topic and f"source/{topic.lstrip('/')}"


class Playlist:
    def __init__(self, path: Path, images: Sequence[str], depths: Sequence[str]) -> None:
        self.source = Source([path], [topic for topic in images if topic])
        bags = [part for part in self.source.parts if isinstance(part, Bag)]
        alike = len(bags) == len(self.source.parts) and all(
            b.cameras == bags[0].cameras for b in bags
        )
        self.bags = bags if alike else []
        """Whose messages go out as they are. Without any, the source's frames do."""
        self.cameras = bags[0].cameras if alike else [PICTURES]
        self.depths = [topic and self._depth(path, topic) for topic in depths]
        wanted = {*self.cameras, *self.depths, *(sibling(c, "camera_info") for c in self.cameras)}
        self.kinds = {
            topic: played_as(kind)
            for bag in self.bags
            for topic, kind in bag.counts
            if topic in wanted and kind in (*IMAGE_KINDS, CAMERA_INFO)
        } or {PICTURES: IMAGE}

    def _depth(self, path: Path, topic: str) -> str:
        if not (self.bags and (found := self.bags[0].find(topic))):
            raise SpinoError(f"{path} has no depth images on {topic}: correct or drop `depth`.")
        return found
