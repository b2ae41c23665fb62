"""Writing a ROS 2 bag that is whole after every frame."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from mcap.writer import CompressionType, Writer

from spino_ros.data.bags.mcap_file import FORMAT, LIBRARY
from spino_ros.data.bags.messages import BagMessage, typestore
from spino_ros.system.files import sync, write_file

METADATA_VERSION = 8  # Humble cannot parse the QoS of version 9


class BagWriter:
    """One MCAP file and its metadata.yaml, in a folder that did not exist before."""

    def __init__(self, parent: Path, name: str) -> None:
        self.folder = _new_folder(parent, name)
        self._path = self.folder / f"{self.folder.name}_0.mcap"
        self._stream = self._path.open("xb")
        self._writer = Writer(self._stream, compression=CompressionType.NONE)
        self._writer.start(profile="ros2", library=f"{LIBRARY}{FORMAT}")
        self._channels: dict[tuple[str, str], int] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._times: list[int] = []
        self.size = 0
        """The bytes that are safely on the disk."""

    def add(self, entries: Iterable[BagMessage]) -> None:
        """Returns once they are on the disk. If it raises, the bag is closed as it was before."""
        try:
            for entry in entries:
                key, time = (entry.topic, entry.kind), entry.nanoseconds
                self._writer.add_message(self._channel(*key), time, entry.data, time)
                self._counts[key] += 1
                self._times = [min([time, *self._times]), max([time, *self._times])]
            self._writer.flush()
            os.fsync(self._stream.fileno())
            metadata = {"rosbag2_bagfile_information": self._metadata()}
            write_file(self.folder / "metadata.yaml", yaml.safe_dump(metadata))
            sync(self.folder)
        except OSError:
            self._abandon()
            raise
        self.size = self._stream.tell()

    def close(self) -> None:
        """Adds the index, which only makes reading faster."""
        if not self._stream.closed:
            try:
                self._writer.finish()
                self._stream.close()
            except OSError:
                self._abandon()

    def _abandon(self) -> None:
        with suppress(OSError):
            self._stream.close()
        os.truncate(self._path, self.size)

    def _channel(self, topic: str, kind: str) -> int:
        if (topic, kind) not in self._channels:
            definition, _ = typestore().generate_msgdef(kind, ros_version=2)
            schema = self._writer.register_schema(kind, "ros2msg", definition.encode())
            self._channels[topic, kind] = self._writer.register_channel(
                topic, "cdr", schema, {"offered_qos_profiles": ""}
            )
        return self._channels[topic, kind]

    def _metadata(self) -> dict[str, Any]:
        def span() -> dict[str, Any]:  # twice the same objects would become YAML aliases
            return {
                "starting_time": {"nanoseconds_since_epoch": self._times[0]},
                "duration": {"nanoseconds": self._times[1] - self._times[0]},
                "message_count": self._counts.total(),
            }

        topics = [
            {
                "topic_metadata": {
                    "name": topic,
                    "type": kind,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": "",
                    "type_description_hash": typestore().hash_rihs01(kind),
                },
                "message_count": messages,
            }
            for (topic, kind), messages in self._counts.items()
        ]
        return {
            "version": METADATA_VERSION,
            "storage_identifier": "mcap",
            "relative_file_paths": [self._path.name],
            "files": [{"path": self._path.name, **span()}],
            **span(),
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "custom_data": {},
            "ros_distro": os.environ.get("ROS_DISTRO", ""),
        }


def _new_folder(parent: Path, name: str) -> Path:
    """Making it is the claim, so two nodes that start together cannot share one."""
    for number in count(1):
        with suppress(FileExistsError):
            (folder := parent / (f"{name}-{number}" if number > 1 else name)).mkdir()
            break
    sync(parent)
    return folder
