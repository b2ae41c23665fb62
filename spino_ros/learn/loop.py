"""The one training loop, on one device or on those of a torchrun."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from numpy.random import Generator
from torch import Tensor, nn
from torch.utils.data import default_collate

from spino_ros.core.errors import SpinoError
from spino_ros.core.progress import progress
from spino_ros.core.team import Team, wait_until
from spino_ros.data.files import atomic
from spino_ros.learn.losses import Targets
from spino_ros.learn.muon import Muon
from spino_ros.learn.recipe import Schedule
from spino_ros.learn.views import View
from spino_ros.nets.adapter import convolutions
from spino_ros.nets.backbone import Backbone
from spino_ros.nets.device import placement
from spino_ros.nets.network import Network
from spino_ros.nets.weights import save_weights
from spino_ros.runtime.model import CARD, Model

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30
LOSS_POINTS = 40
PRECISIONS: dict[torch.dtype, Any] = {
    torch.float16: "16-mixed",
    torch.bfloat16: "bf16-mixed",
    torch.float32: "32-true",
}


@dataclass(frozen=True)
class Lesson:
    """A part of a network, and what it learns from."""

    title: str
    module: nn.Module
    stage: Schedule
    draw: Callable[[int, int, Generator], View]
    """The view for a step and a place in its batch."""
    loss: Callable[[Any, Targets], Tensor]
    reads: str | None = None
    """The one entry of a view that the module takes, in place of its picture and features."""
    plotted: bool = True
    """Whether its losses are in the model's card."""
    prepare: Callable[[], object] = lambda: None
    """Work that must wait for the lessons before this one, and is no part of a step."""


@cache
def launched() -> Fabric:
    team, (device, dtype) = Team.here(), placement()
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    fabric = Fabric(
        accelerator=device.type,
        strategy="ddp" if team.size > 1 else "auto",
        devices=team.local_size,
        num_nodes=team.size // team.local_size,
        precision=PRECISIONS[dtype],
    )
    if team.size > 1:
        fabric.launch()
    return fabric


def optimize(network: Network, lessons: list[Lesson], seed: int, folder: Path) -> Model:
    """Trains the network into a model folder, going on from whatever is there."""
    fabric = launched()
    if fabric.broadcast((folder / CARD).exists()):
        log.info("The %s in %s is trained already", network.card.kind, folder)
        return Model.open(folder)
    network.backbone.place(fabric.device, placement()[1])
    checkpoints = [folder / f".checkpoint{number}" for number in range(len(lessons))]
    losses = []
    for lesson, checkpoint in zip(lessons, checkpoints, strict=True):
        steps = run_lesson(network, lesson, checkpoint, seed)
        losses += steps if lesson.plotted else []
    if fabric.is_global_zero:
        stretches = np.array_split(losses, min(LOSS_POINTS, len(losses)))
        curve = tuple(round(float(stretch.mean()), 4) for stretch in stretches)
        model = Model(folder, replace(network.card, losses=curve))
        with atomic(model.weights) as draft:
            save_weights(network, draft)
        model.write_card()
        for checkpoint in checkpoints:
            checkpoint.unlink()
    wait_until((folder / CARD).exists)
    return Model.open(folder)


def run_lesson(network: Network, lesson: Lesson, checkpoint: Path, seed: int) -> list[float]:
    """Gives the loss of every step."""
    fabric, stage, slots = launched(), lesson.stage, Team.here().slots(lesson.stage.batch)
    module = lesson.module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    hidden = [block.weight for block in convolutions(module)] if stage.optimizer == "muon" else []
    model, optimizer = fabric.setup(module, Muon(module.parameters(), hidden, stage.weight_decay))
    state = {"module": model, "optimizer": optimizer}
    losses: list[float] = []
    if checkpoint.exists():
        losses = fabric.load(checkpoint, state, weights_only=True)["losses"]
        log.info("Resuming the %s at step %d of %d", lesson.title, len(losses), stage.steps)

    if steps := range(len(losses), stage.steps):
        lesson.prepare()
    saved = time.monotonic()
    for step in progress(steps, f"Training the {lesson.title}", len(steps)):
        rng, done = np.random.default_rng([seed, step, slots[0]]), (step + 0.5) / stage.steps
        batch: Any = fabric.to_device(default_collate([lesson.draw(step, s, rng) for s in slots]))
        torch.manual_seed(rng.integers(1 << 32))
        inputs = [batch[lesson.reads]] if lesson.reads else _seen(network.backbone, batch)
        value = lesson.loss(model(*inputs), batch)
        losses.append(float(fabric.all_reduce(value.detach().clone())))  # type: ignore[arg-type]
        if not math.isfinite(losses[-1]):
            raise SpinoError(f"Training diverged at step {step}: lower the learning_rate.")
        warmth = min(1, done / stage.warm_up) if stage.warm_up else 1
        optimizer.param_groups[0]["lr"] = (
            stage.learning_rate * warmth * math.cos(math.pi * done / 2) ** 2
        )
        optimizer.zero_grad()
        fabric.backward(value)
        optimizer.step()
        due = time.monotonic() - saved > CHECKPOINT_SECONDS
        if fabric.is_global_zero and (due or step + 1 == stage.steps):
            with atomic(checkpoint) as draft:
                parts = {name: part.state_dict() for name, part in state.items()}
                torch.save({**parts, "losses": losses}, draft)
            saved = time.monotonic()
    return losses


def _seen(backbone: Backbone, batch: View) -> list[Tensor]:
    features = batch["features"].permute(0, 3, 1, 2).to(backbone.dtype)
    return [backbone.normalize(batch["pixels"]), features]
