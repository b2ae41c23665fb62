"""A bag that grows in the background, until its budget or the disk is used up."""

import logging
import shutil
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from spino_ros.core.errors import SpinoError, describe_error
from spino_ros.data.bags.messages import BagMessage
from spino_ros.data.bags.writer import BagWriter

log = logging.getLogger(__name__)

RESERVE, RESERVE_SHARE = 500e6, 0.02  # the lesser stays free, for the robot's other programs


class Recording:
    def __init__(self, folder: Path, budget: float) -> None:
        """`budget` is in bytes, and the earlier recordings in `folder` count against it."""
        self.folder, self._budget = folder, budget
        self.saved, self.stopped = 0, ""
        self._writer: BagWriter | None = None
        self._earlier = 0
        self._thread = ThreadPoolExecutor(1)
        self._thread.submit(self._stopping_on_faults, self._prepare)

    @property
    def size(self) -> int:
        return self._earlier + (self._writer.size if self._writer else 0)

    def save(self, entries: Callable[[], list[BagMessage]], reason: str) -> Future[object]:
        """Returns at once. The future is done when the frame is on the disk, or has failed."""
        return self._thread.submit(self._stopping_on_faults, lambda: self._save(entries(), reason))

    def close(self) -> None:
        self._thread.shutdown()
        if self._writer:
            self._writer.close()

    def _prepare(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._earlier = sum(file.stat().st_size for file in self.folder.glob("*/*.mcap"))
        self._check_room(0)

    def _save(self, entries: list[BagMessage], reason: str) -> str:
        self._check_room(sum(len(entry.data) for entry in entries))
        self._writer = self._writer or BagWriter(self.folder, time.strftime("%Y-%m-%d_%H-%M-%S"))
        self._writer.add(entries)
        self.saved += 1
        log.info("%s", text := f"Saved frame {self.saved} ({reason}) in {self._writer.folder}")
        return text

    def _check_room(self, needed: int) -> None:
        if self.size + needed > self._budget:
            raise SpinoError(
                f"{self.folder} has reached record_budget, {self._budget / 1e9:g} GB: "
                "move recordings away, or raise it."
            )
        disk = shutil.disk_usage(self.folder)
        if disk.free - needed < min(RESERVE, RESERVE_SHARE * disk.total):
            raise SpinoError(f"The disk of {self.folder} is full: make room.")

    def _stopping_on_faults(self, step: Callable[[], object]) -> object:
        if not self.stopped:
            try:
                return step()
            except Exception as error:  # whatever it is, the node goes on
                self.stopped = (
                    f"Recording has stopped after {self.saved} frames. {describe_error(error)}"
                )
                log.error("%s", self.stopped)
                if self._writer:
                    self._writer.close()
        raise SpinoError(self.stopped)
