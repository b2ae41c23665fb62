"""The one training loop, on one device or on those of a torchrun."""

import logging
import math
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from lightning_fabric.strategies import DDPStrategy
from torch import Tensor

from spino_ros.core.errors import SpinoError
from spino_ros.nets.backbone import Backbone
from spino_ros.nets.device import placement
from spino_ros.nets.masks.student import ASKED
from spino_ros.nets.network import Network
from spino_ros.nets.weights import save_weights
from spino_ros.runtime.model import CARD, Model
from spino_ros.system.distributed import LOCAL_RANKS, RANKS, TIMEOUT, on_first_rank
from spino_ros.system.files import atomic
from spino_ros.system.process import release_memory
from spino_ros.system.progress import progress
from spino_ros.training.optimization.batches import TrainingTask, batches
from spino_ros.training.optimization.muon import Muon, hidden_weights
from spino_ros.training.optimization.views import View

log = logging.getLogger(__name__)

CHECKPOINT, CHECKPOINT_SECONDS = ".checkpoint", 30
LOSS_POINTS = 40
PRECISIONS: dict[torch.dtype, Any] = {
    torch.float16: "16-mixed",
    torch.bfloat16: "bf16-mixed",
    torch.float32: "32-true",
}


@cache
def get_fabric() -> Fabric:
    device, dtype = placement()
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    fabric = Fabric(
        accelerator=device.type,
        strategy=DDPStrategy(timeout=TIMEOUT) if RANKS > 1 else "auto",
        devices=LOCAL_RANKS,
        num_nodes=RANKS // LOCAL_RANKS,
        precision=PRECISIONS[dtype],
    )
    if RANKS > 1:
        fabric.launch()
    return fabric


def optimize(network: Network, tasks: Iterable[TrainingTask], seed: int, folder: Path) -> Model:
    """Trains the network into a model folder, going on from whatever is there."""
    device, losses = get_fabric().device, []
    if on_first_rank((folder / CARD).exists):
        log.info("The %s in %s is trained already", network.card.kind, folder)
        return Model.open(folder)
    release_memory()  # an earlier network's compiled backbone waits for the garbage collector
    network.backbone.place(device, placement()[1])
    for number, task in enumerate(tasks):
        steps = run_task(network, task, folder / f"{CHECKPOINT}{number}", seed)
        losses += steps if task.module in network.adapter.modules() else []
    return on_first_rank(lambda: _save(network, losses, folder))


def _save(network: Network, losses: list[float], folder: Path) -> Model:
    stretches = np.array_split(losses, min(LOSS_POINTS, len(losses)))
    curve = tuple(round(float(stretch.mean()), 4) for stretch in stretches)
    model = Model(folder, replace(network.card, losses=curve))
    with atomic(model.weights) as draft:
        save_weights(network, draft)
    model.write_card()
    for checkpoint in folder.glob(f"{CHECKPOINT}*"):
        checkpoint.unlink()
    return Model.open(folder)


def run_task(network: Network, task: TrainingTask, checkpoint: Path, seed: int) -> list[float]:
    """Gives the loss of every step."""
    fabric, stage = get_fabric(), task.schedule
    module = task.module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    hidden = hidden_weights(module) if stage.optimizer == "muon" else []
    model, optimizer = fabric.setup(module, Muon(module.parameters(), hidden, stage.weight_decay))
    state = {"module": model, "optimizer": optimizer}
    losses: list[float] = []
    if checkpoint.exists():
        losses = fabric.load(checkpoint, state, weights_only=True)["losses"]
        log.info("Resuming the %s at step %d of %d", task.title, len(losses), stage.steps)

    steps, saved = range(len(losses), stage.steps), time.monotonic()
    numbered = zip(steps, batches(task, steps, seed), strict=True)
    for step, (batch, step_seed) in progress(numbered, f"Training the {task.title}", len(steps)):
        batch, done = fabric.to_device(batch), (step + 0.5) / stage.steps
        torch.manual_seed(step_seed)
        inputs = [batch[task.input_key]] if task.input_key else _inputs(network.backbone, batch)
        value = task.loss(model(*inputs), batch)
        warmth = min(1, done / stage.warm_up) if stage.warm_up else 1
        cosine = math.cos(math.pi * done / 2) ** 2
        optimizer.param_groups[0]["lr"] = rate = stage.learning_rate * warmth * cosine
        optimizer.zero_grad()
        fabric.backward(value)
        optimizer.step()
        if task.after_step:
            task.after_step(rate)
        losses.append(float(fabric.all_reduce(value.detach().clone())))  # type: ignore[arg-type]
        if not math.isfinite(losses[-1]):
            raise SpinoError(f"Training diverged at step {step}: lower the learning_rate.")
        if time.monotonic() - saved > CHECKPOINT_SECONDS or step + 1 == stage.steps:
            if fabric.is_global_zero:
                with atomic(checkpoint) as draft:
                    parts = {name: part.state_dict() for name, part in state.items()}
                    torch.save({**parts, "losses": losses}, draft)
            if fabric.device.type == "cpu":
                release_memory()  # batches of several shapes leave gigabytes of holes in the heap
            saved = time.monotonic()
    return losses


def _inputs(backbone: Backbone, batch: View) -> list[Tensor]:
    image = backbone.normalize(batch["pixels"])
    if "features" in batch:
        features = batch["features"].permute(0, 3, 1, 2).to(backbone.dtype)
    else:
        features = backbone.compiled_forward(image)
    return [image, features, *(batch[name] for name in ASKED if "seeds" in batch)]
