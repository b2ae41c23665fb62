"""A ROS 2 bag's sqlite3 file."""

import sqlite3
from collections.abc import Container, Iterator
from contextlib import closing
from pathlib import Path

from spino_ros.data.bags.messages import BagMessage, MessageCounts

MAGIC = b"SQLite format 3\0"
FAULTS = (sqlite3.DatabaseError, KeyError)


def index(file: Path) -> MessageCounts | None:
    """There is none, but a scan that wants nothing reads no payload."""
    return None


def scan(file: Path, wanted: Container[str]) -> Iterator[BagMessage]:
    # A crash leaves the last messages in a log beside the file, which `immutable` would miss.
    mode = "mode=ro" if Path(f"{file.resolve()}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?{mode}", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # opens a file that is cut short
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        rows = database.execute("SELECT id, topic_id, timestamp FROM messages ORDER BY id")
        for number, topic_id, nanoseconds in rows:
            topic, kind = topics[topic_id]
            payload = b""
            if topic in wanted:
                query = database.execute("SELECT data FROM messages WHERE id = ?", (number,))
                payload = query.fetchone()[0]
            yield BagMessage(topic, kind, nanoseconds, payload)
