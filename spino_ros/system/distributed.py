"""The processes, or ranks, that torchrun starts for one job. They share the output's files."""

import atexit
import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")

_given = os.environ if "TORCHELASTIC_RUN_ID" in os.environ else dict[str, str]()
RANK, LOCAL_RANK = (int(_given.get(name, 0)) for name in ("RANK", "LOCAL_RANK"))
RANKS, LOCAL_RANKS = (int(_given.get(name, 1)) for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"))
TIMEOUT = timedelta(days=7)  # torchrun itself ends all ranks when one of them fails


def own_share(items: Sequence[T]) -> Sequence[T]:
    return items[RANK::RANKS]


def on_first_rank(work: Callable[[], T]) -> T:
    """Waits for all ranks, runs `work` on the first, and gives each of them its result."""
    if RANKS == 1:
        return work()
    from torch import distributed

    if not distributed.is_initialized():  # in training, Fabric has done so
        distributed.init_process_group("gloo", timeout=TIMEOUT)
        atexit.register(distributed.destroy_process_group)
    distributed.barrier()
    result: list[Any] = [None if RANK else work()]
    distributed.broadcast_object_list(result)
    return result[0]


def take_own_gpu() -> None:
    """Hides all GPUs but this rank's from every runtime that is loaded later."""
    if LOCAL_RANKS > 1:
        every = ",".join(map(str, range(LOCAL_RANKS)))
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES", every).split(",")
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[LOCAL_RANK % len(gpus)]
