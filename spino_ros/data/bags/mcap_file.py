"""An MCAP file, read from its start, so that it needs no index."""

import struct
from collections.abc import Container, Iterator
from io import BufferedReader, FileIO
from pathlib import Path

from mcap.exceptions import McapError
from mcap.reader import SeekingReader
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
from rosbags.typesys.msg import normalize_msgtype
from zstandard import ZstdError

from spino_ros.data.bags.messages import MAX_RECORD, BagMessage, MessageCounts
from spino_ros.system.documents import check_format

MAGIC = b"\x89MCAP0\r\n"
LIBRARY, FORMAT = "spino_ros format ", 1  # which the header of our recordings names
FAULTS = (McapError, EOFError, ValueError, KeyError, RuntimeError, struct.error, ZstdError)


class _WholeReads(BufferedReader):
    """mcap would hand on the first half of a message that a crash has cut."""

    def read(self, size: int | None = -1) -> bytes:
        if len(data := super().read(size)) < (size or 0):
            raise EOFError("it ends in the middle of a record")
        return data


def index(file: Path) -> MessageCounts | None:
    with file.open("rb") as stream:
        try:
            reader = SeekingReader(stream, record_size_limit=MAX_RECORD)
            check_format(file, reader.get_header().library.partition(LIBRARY)[2], FORMAT)
            summary = reader.get_summary()
        except (*FAULTS, OSError, OverflowError):
            return None
    if not (summary and summary.statistics and summary.statistics.channel_message_counts):
        return None
    counts = MessageCounts()
    for number, count in summary.statistics.channel_message_counts.items():
        if not (channel := summary.channels.get(number)):
            return None
        counts[channel.topic, _kind(summary.schemas.get(channel.schema_id))] += count
    return counts


def scan(file: Path, wanted: Container[str]) -> Iterator[BagMessage]:
    schemas: dict[int, Schema] = {}
    channels: dict[int, tuple[Channel, str]] = {}
    with _WholeReads(FileIO(file)) as stream:
        reader = StreamReader(stream, validate_crcs=True, record_size_limit=MAX_RECORD)
        for record in reader.records:
            if isinstance(record, Schema):
                schemas[record.id] = record
            elif isinstance(record, Channel):
                channels[record.id] = record, _kind(schemas.get(record.schema_id))
            elif isinstance(record, Message):
                channel, kind = channels[record.channel_id]
                ros1 = channel.message_encoding == "ros1"
                yield BagMessage(channel.topic, kind, record.log_time, record.data, ros1)


def _kind(schema: Schema | None) -> str:
    return normalize_msgtype(schema.name) if schema and schema.name else ""
