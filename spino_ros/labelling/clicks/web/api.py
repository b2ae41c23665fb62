"""The page's requests. Slow work runs on threads, so that the page always gets an answer."""

import asyncio
import logging
from typing import Annotated, Any, Literal

import numpy as np
from aiohttp import web
from pydantic import Field

from spino_ros.core.errors import SpinoError, describe_error
from spino_ros.core.resize import resize_image
from spino_ros.data.images import encode_picture
from spino_ros.labelling.clicks.actions import (
    Accept,
    Brush,
    Click,
    Define,
    Merge,
    Record,
    Reopen,
)
from spino_ros.labelling.clicks.labeller import Labeller

log = logging.getLogger(__name__)

AHEAD, AHEAD_THINGS = 30, 3  # frames that are prepared from the open one on; and by SAM
IDLE_SECONDS = 0.1


class Step(Record):
    do: Literal["undo", "redo"]


class Order(Record):
    action: Annotated[
        Define | Merge | Click | Brush | Accept | Reopen | Step, Field(discriminator="do")
    ]
    revision: int
    """The one that the page shows."""


class Asked(Record):
    frame: str
    side: Annotated[int, Field(gt=0)] = 4096


class Api:
    background: "asyncio.Task[None]"

    def __init__(self, labeller: Labeller) -> None:
        self._labeller, self._frames = labeller, labeller.frames
        self._busy, self._revision = asyncio.Lock(), 0
        self._open = next(iter(self._frames.paths))

    async def state(self, request: web.Request) -> web.Response:
        if (frame := request.query.get("frame", "")) in self._frames.paths:
            self._open = frame
        async with self._busy:
            return web.json_response(self._state())

    async def picture(self, request: web.Request) -> web.Response:
        asked = Asked.model_validate(dict(request.query))
        data = await asyncio.to_thread(self._picture, asked.frame, asked.side)
        return web.Response(body=data, content_type="image/jpeg")

    async def view(self, request: web.Request) -> web.Response:
        frame = Asked.model_validate(dict(request.query)).frame
        if frame not in self._labeller.state.accepted:
            await self._prepare(frame, False)
        async with self._busy:
            return web.json_response(await asyncio.to_thread(self._view, frame))

    async def act(self, request: web.Request) -> web.Response:
        """Answers with the new state, and the view of the frame that was changed."""
        order = Order.model_validate_json(await request.read())
        action = order.action
        if isinstance(action, Click | Brush | Accept | Reopen):
            category = isinstance(action, Click) and self._labeller.state.classes.get(action.label)
            await self._prepare(action.frame, bool(category and category.is_thing))
        async with self._busy:
            if isinstance(action, Accept | Step) and order.revision != self._revision:
                raise SpinoError("Another tab has changed the labels: look, and try again.")
            return web.json_response(await asyncio.to_thread(self._act, order))

    async def prepare_ahead(self) -> None:
        """Does the slow work on the frames that the user will come to next."""
        failed = set()
        while True:
            if job := next((job for job in self._jobs() if job not in failed), None):
                try:
                    await asyncio.to_thread(self._frames.prepare, *job)
                except Exception as error:  # the page is told once it opens that frame
                    log.warning("%s", describe_error(error))
                    failed.add(job)
            else:
                await asyncio.sleep(IDLE_SECONDS)

    def _jobs(self) -> list[tuple[str, bool]]:
        state, names = self._labeller.state, [*self._frames.paths]
        at, things = names.index(self._open), any(map(state.is_thing, state.classes))
        coming = [name for name in names[at:] + names[:at] if name not in state.accepted]
        jobs = self._labeller.needs(self._open, things)
        jobs += [(name, False) for name in coming[:AHEAD]]
        jobs += [(name, things) for name in coming[:AHEAD_THINGS]]
        return [job for job in jobs if not self._frames.is_ready(*job)]

    async def _prepare(self, frame: str, things: bool) -> None:
        for job in self._labeller.needs(frame, things):
            await asyncio.to_thread(self._frames.prepare, *job)

    def _act(self, order: Order) -> dict[str, Any]:
        before, action = self._labeller.state, order.action
        try:
            if isinstance(action, Step):
                frame = getattr(self._labeller.undo(action.do == "redo"), "frame", None)
            else:
                self._labeller.do(action)
                frame = getattr(action, "frame", None)
        finally:
            self._revision += self._labeller.state is not before
        view = self._view(frame) if frame in self._frames.paths else None
        return {"state": self._state(), "view": view}

    def _state(self) -> dict[str, Any]:
        state, journal = self._labeller.state, self._labeller.journal
        frames = [
            {
                "name": name,
                "accepted": name in state.accepted,
                "marks": len(state.marks.get(name, ())),
                "ready": self._frames.is_ready(name),
                "ready_for_things": self._frames.is_ready(name, True),
            }
            for name in self._frames.paths
        ]
        return {
            "revision": self._revision,
            "folder": str(self._labeller.folder),
            "classes": [vars(category) for category in state.classes.values()],
            "frames": frames,
            "can_undo": journal.can_undo,
            "can_redo": bool(journal.undone),
        }

    def _view(self, frame: str) -> dict[str, Any]:
        """The id map is in runs, row by row."""
        view, labels = self._labeller.view(frame), [*self._labeller.state.classes]
        (height, width), ids = view.panoptic.ids.shape, view.panoptic.ids.ravel()
        starts = np.r_[0, np.flatnonzero(ids[1:] != ids[:-1]) + 1]
        return {
            "frame": frame,
            "revision": self._revision,
            "width": width,
            "height": height,
            "starts": starts.tolist(),
            "ids": ids[starts].tolist(),
            "segments": [(labels[s.label], s.instance) for s in view.panoptic.segments],
            "dots": [
                ((column + 0.5) / width, (row + 0.5) / height, label)
                for (row, column), label, _ in view.dots
            ],
            "hint": view.hint,
            "doubt": view.doubt,
        }

    def _picture(self, frame: str, side: int) -> bytes:
        """As the networks see it, whatever its format, depth and orientation on the disk."""
        rgb = self._frames.read(frame).rgb
        scale = min(1, side / max(rgb.shape))
        height, width = (max(1, round(length * scale)) for length in rgb.shape[:2])
        return encode_picture(resize_image(rgb, (height, width)), ".jpg")
