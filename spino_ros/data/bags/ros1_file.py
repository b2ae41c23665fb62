"""A ROS 1 bag, read from its start, so that it needs no index."""

from collections.abc import Container, Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from rosbags.rosbag1 import reader
from rosbags.rosbag1.reader import Header, Reader, ReaderError, RecordType
from rosbags.typesys.msg import normalize_msgtype

from spino_ros.data.bags.messages import BagMessage, MessageCounts

MAGIC = b"#ROSBAG V2.0\n"
FAULTS = (ReaderError, KeyError, ValueError, RuntimeError, OSError)  # bz2 raises the last


def index(file: Path) -> MessageCounts | None:
    counts = MessageCounts()
    try:
        with Reader(file) as bag:
            for connection in bag.connections:
                counts[connection.topic, connection.msgtype] += connection.msgcount
    except ReaderError:
        return None
    return counts


def scan(file: Path, wanted: Container[str]) -> Iterator[BagMessage]:
    with file.open("rb") as stream:
        stream.seek(len(MAGIC))
        yield from _entries(stream, file.stat().st_size, {})


def _entries(
    stream: BinaryIO, end: int, topics: dict[int, tuple[str, str]]
) -> Iterator[BagMessage]:
    """A chunk that a crash left open has the size 0, so its records follow like any others."""
    while stream.tell() < end:
        header, size = Header.read(stream), reader.read_uint32(stream)
        if size > end - stream.tell():
            raise ReaderError("it ends in the middle of a record")
        data, record = reader.read_bytes(stream, size), header.get_uint8("op")
        if record == RecordType.CHUNK and data:
            chunk = reader.decompressors[header.get_string("compression")](data)
            yield from _entries(BytesIO(chunk), len(chunk), topics)
        elif record == RecordType.CONNECTION:
            fields = Header.read(BytesIO(size.to_bytes(4, "little") + data))
            topics[header.get_uint32("conn")] = (
                reader.normalize(header.get_string("topic")),
                normalize_msgtype(fields.get_string("type")),
            )
        elif record == RecordType.MSGDATA:
            yield BagMessage(
                *topics[header.get_uint32("conn")], header.get_time("time"), data, True
            )
