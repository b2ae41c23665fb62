"""The labelling of one folder. The page and the simulated user both work through this."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from spino_ros.core.errors import SpinoError
from spino_ros.core.labels import VOID
from spino_ros.core.panoptic import Panoptic
from spino_ros.core.resize import resize_map
from spino_ros.labelling.clicks import outlining
from spino_ros.labelling.clicks.actions import (
    UNLABELLED,
    Accept,
    Action,
    Click,
    Define,
    Mask,
    Outline,
    Region,
    Start,
)
from spino_ros.labelling.clicks.classifier import Classifier, Example
from spino_ros.labelling.clicks.frames import Frames, pictures
from spino_ros.labelling.clicks.fusion import fuse
from spino_ros.labelling.clicks.journal import Journal
from spino_ros.labelling.clicks.layers import UNPAINTED, Dot, Layers
from spino_ros.labelling.clicks.saving import require_no_other_labels, save_dataset
from spino_ros.labelling.clicks.state import State
from spino_ros.recipe import Recipe
from spino_ros.runtime.segmenter import Segmenter

PRIOR = 0.8  # of a model's answer, or of the background, where a click counts 1
HINT_BLUR = 2.0  # cells


class View(NamedTuple):
    """A frame as the user sees it."""

    panoptic: Panoptic
    dots: tuple[Dot, ...] = ()
    hint: tuple[float, float] | None = None
    """The x and y, as shares of the frame, at which a click would help most."""
    doubt: float = 0.0
    """The share of the frame whose class is unsure."""


class Labeller:
    """Call it from one thread at a time. `frames.prepare` may run on a second one."""

    def __init__(
        self, folder: Path, model: str | Path | None = None, recipe: Recipe | None = None
    ) -> None:
        self.folder = folder
        self.frames = Frames(pictures(folder), (recipe or Recipe()).generator.architecture)
        require_no_other_labels(folder)
        self.journal = Journal(folder)
        if lost := [name for name in self.state.accepted if name not in self.frames.paths]:
            raise SpinoError(f"The picture of the accepted frame {lost[0]} is gone: put it back.")
        if model:
            self._start_from(model)
        elif start := self.state.start:
            try:
                self._start_from(start.model)
            except SpinoError as error:
                raise SpinoError(
                    f"{folder} was begun with the model {start.model}, which no longer loads: "
                    "give it, or another one, with --model."
                ) from error
        self._classify = Classifier(self.frames.features)
        self._layers: dict[str, Layers] = {}
        self._probability = lru_cache(1)(self._predict)
        save_dataset(folder, self.state, self.frames)

    @property
    def state(self) -> State:
        return self.journal.state

    def needs(self, name: str, things: bool = False) -> list[tuple[str, bool]]:
        """The calls of `frames.prepare` that must come before a frame is shown or clicked."""
        self.frames.require(name)
        jobs = [(name, False), *((other, False) for other in self._marked()), (name, things)]
        return [job for job in jobs if not self.frames.is_ready(*job)]

    def do(self, action: Action) -> None:
        self.state.after(action)  # refuses it before any work
        if isinstance(action, Click):
            self._prepare(action.frame, self.state.is_thing(action.label))
            action = action.model_copy(update={"outline": self._outline(action)})
        elif isinstance(action, Accept):
            action = Accept(frame=action.frame, regions=self._regions(action.frame))
        before = self.state
        self.journal.add(action)
        self._save(before)

    def undo(self, redo: bool = False) -> Action:
        before = self.state
        action = self.journal.redo() if redo else self.journal.undo()
        self._save(before)
        return action

    def view(self, name: str) -> View:
        if name in self.state.accepted:
            size = self.state.accepted[name][0].mask.size
            return View(self.state.accepted_labels(name, size))
        self._prepare(name)
        layers, superpixels = self.layers(name), self.frames.features(name).superpixels
        dots = tuple(dot._replace(label=self.state.current[dot.label]) for dot in layers.dots)
        probability = self._probability(name, *self._examples(name, layers)).numpy()
        things = np.array([False, *(c.is_thing for c in self.state.classes.values())])
        answer = self.frames.answer(name)
        suggested = None
        if answer:
            suggested = superpixels.sample(replace(answer, size=superpixels.size).instance())
        found = fuse(probability, superpixels, layers, self._columns(), things, suggested)
        decided = superpixels.sample((layers.things > 0) | (layers.paint != UNPAINTED))
        doubt = ((1 - probability.max(1)) * ~decided).reshape(superpixels.grid)
        blurred = cv2.GaussianBlur(doubt, (0, 0), HINT_BLUR, borderType=cv2.BORDER_CONSTANT)
        *_, (x, y) = cv2.minMaxLoc(blurred)
        hint = (x + 0.5) / doubt.shape[1], (y + 0.5) / doubt.shape[0]
        return View(found, dots, hint if found.segments else None, float((doubt > 0.1).mean()))

    def layers(self, name: str) -> Layers:
        layers = self._layers.get(name) or Layers.blank(self.frames.features(name).superpixels.size)
        self._layers[name] = layers.updated(self.state.marks.get(name, ()))
        return self._layers[name]

    def _start_from(self, model: str | Path) -> None:
        self.frames.segmenter = segmenter = Segmenter.load(model)
        where = str(Path(model).resolve()) if Path(model).is_dir() else str(model)
        start = self.state.start
        labels = dict(start.labels) if start else {}
        for category in segmenter.labels.classes:
            if (name := category.name) not in labels:
                if not (self.state.classes and name in self.state.labels):
                    new = Define(name=name, is_thing=category.is_thing, color=category.color)
                    self.journal.add(new)
                labels[name] = self.state.labels[self.state.labels.index(name)].id
        if start != (wanted := Start(model=where, labels=labels)):
            self.journal.add(wanted)

    def _marked(self) -> Iterable[str]:
        return (name for name in self.state.marks if name in self.frames.paths)

    def _prepare(self, name: str, things: bool = False) -> None:
        for job in self.needs(name, things):
            self.frames.prepare(*job)

    def _save(self, before: State) -> None:
        if (before.accepted, before.classes) != (self.state.accepted, self.state.classes):
            save_dataset(self.folder, self.state, self.frames)

    def _columns(self) -> np.ndarray:
        """For each class id, its place among the classifier's outputs, of which 0 is unlabelled."""
        places = [UNLABELLED, *self.state.classes]
        return np.array([places.index(now) for now in self.state.current.values()])

    def _examples(self, name: str, layers: Layers) -> tuple[tuple[Example, ...], tuple, tuple]:
        """With `layers` as the frame's own. A later click on a superpixel replaces an earlier."""
        columns, labels = self._columns().tolist(), dict[tuple[str, int], int]()
        marked = {other: self.layers(other) for other in self._marked()} | {name: layers}
        for frame, one in marked.items():
            ids = self.frames.features(frame).superpixels.ids
            labels |= {(frame, int(ids[dot.place])): columns[dot.label] for dot in one.dots}
        examples = tuple(Example(*place, label) for place, label in labels.items())
        return examples, tuple(columns), tuple(self.state.classes.values())

    def _predict(self, name: str, examples: tuple[Example, ...], *_: object) -> Tensor:
        clicked = [[*self.state.classes.values()][n - 1] for n in {e.label for e in examples} if n]
        # As `has_background` reads them: such classes cannot fill a picture.
        background = len(clicked) == 1 or all(category.is_thing for category in clicked)
        return self._classify(name, examples, partial(self._prior, background))

    def _prior(self, background: bool, name: str) -> Tensor:
        superpixels, width = self.frames.features(name).superpixels, len(self.state.classes) + 1
        answer, start = self.frames.answer(name), self.state.start
        if not (answer and start and self.frames.segmenter):
            first = F.one_hot(torch.tensor(0), width) * (PRIOR if background else -1e-3)
            return first.expand(len(superpixels.centres), -1)
        columns = np.zeros(VOID + 1, np.int64)
        names = self.frames.segmenter.labels.names
        columns[: len(names)] = self._columns()[[start.labels[one] for one in names]]
        labels = superpixels.sample(resize_map(answer.semantic(), superpixels.size))
        return PRIOR * F.one_hot(torch.from_numpy(columns[labels]), width)

    def _outline(self, click: Click) -> Outline | None:
        name, click = click.frame, click.model_copy(update={"outline": None})
        layers, superpixels = self.layers(name), self.frames.features(name).superpixels
        if not (self.state.is_thing(click.label) or layers.labels):
            return None
        probability = self._probability(name, *self._examples(name, layers.clicked(click)))
        best = probability.numpy().argmax(1)
        wanted = (best == self._columns()[click.label]).take(superpixels.ids)
        if not self.state.is_thing(click.label):
            return outlining.cut(click, layers, wanted)
        kin = {n for n, label in layers.labels.items() if self.state.current[label] == click.label}
        prompt = partial(self.frames.prompt, name)
        return outlining.take(click, layers, kin, wanted, superpixels, prompt)

    def _regions(self, name: str) -> tuple[Region, ...]:
        found = self.view(name).panoptic
        if not (self.state.classes and (self.state.marks or self.state.start)):
            raise SpinoError("Nothing is labelled yet: click on something first.")
        if not found.segments:  # a frame without any of the classes teaches what they are not
            return (Region(label=UNLABELLED, is_thing=False, mask=Mask.of(found.ids == 0)),)
        classes = [self.state.labels[segment.label] for segment in found.segments]
        return tuple(
            Region(label=category.id, is_thing=category.is_thing, mask=Mask.of(found.ids == number))
            for number, category in enumerate(classes, 1)
        )
