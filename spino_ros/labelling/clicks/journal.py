"""A folder's actions on the disk, one to a line, with undo and redo."""

import fcntl
import json
import os
from pathlib import Path

from pydantic import TypeAdapter

from spino_ros.core.errors import SpinoError, first_line
from spino_ros.data.datasets.coco import FORMAT_KEY
from spino_ros.labelling.clicks.actions import Action, Start
from spino_ros.labelling.clicks.state import State
from spino_ros.system.documents import check_format

JOURNAL, FORMAT = ".spino-clicks.jsonl", 1
ACTION: TypeAdapter[Action] = TypeAdapter(Action)


class Journal:
    """An action is on the disk before it counts. One process at a time may hold a folder."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL
        self._file = self._path.open("a+b", buffering=0)
        self.done: list[Action] = []
        self.undone: list[Action] = []
        self._states, self._ends = [State()], [0]
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._read()
        except BlockingIOError as error:
            self.close()
            raise SpinoError(
                f"{folder} is open in another `spino label`: use the address that it printed."
            ) from error

    @property
    def state(self) -> State:
        return self._states[-1]

    @property
    def can_undo(self) -> bool:
        return bool(self.done) and not isinstance(self.done[-1], Start)

    def add(self, action: Action) -> None:
        state = self.state.after(action)
        self._keep(action, state, self._write(action.model_dump_json()))
        self.undone = []

    def undo(self) -> Action:
        if not self.can_undo:
            raise SpinoError("There is nothing to undo.")
        self._file.truncate(self._ends[-2])
        os.fsync(self._file.fileno())
        del self._states[-1], self._ends[-1]
        self.undone.append(self.done.pop())
        return self.undone[-1]

    def redo(self) -> Action:
        if not self.undone:
            raise SpinoError("There is nothing to redo.")
        *rest, action = self.undone
        self.add(action)
        self.undone = rest
        return action

    def close(self) -> None:
        self._file.close()

    def _read(self) -> None:
        *lines, _ = self._path.read_bytes().split(b"\n")  # a kill may have cut the last one short
        if not lines:
            self._ends = [self._write(json.dumps({FORMAT_KEY: FORMAT}))]
        for number, line in enumerate(lines, 1):
            try:
                if number == 1:
                    check_format(self._path, json.loads(line)[FORMAT_KEY], FORMAT)
                    self._ends = [len(line) + 1]
                else:
                    action = ACTION.validate_json(line)
                    self._keep(action, self.state.after(action), self._ends[-1] + len(line) + 1)
            except (ValueError, KeyError, TypeError) as error:
                raise SpinoError(
                    f"{self._path} is damaged at line {number} ({first_line(error)}): "
                    "restore it, or delete the lines from there on."
                ) from error

    def _write(self, line: str) -> int:
        """Gives the new end of the file. What an earlier write left half done is dropped."""
        self._file.truncate(self._ends[-1])
        data = line.encode() + b"\n"
        if self._file.write(data) != len(data):
            raise OSError(f"{self._path} cannot be written whole")
        os.fsync(self._file.fileno())
        return self._ends[-1] + len(data)

    def _keep(self, action: Action, state: State, end: int) -> None:
        self.done.append(action)
        self._states.append(state)
        self._ends.append(end)
