"""The finest token budget that keeps up with some cameras on this machine."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from statistics import median

from spino_ros.core.card import REACH, ModelCard
from spino_ros.core.resize import Size, resize_image
from spino_ros.core.synthetic_frame import synthetic_frame
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.runtime.session import ShapeError
from spino_ros.scene.steadying import Steadier
from spino_ros.scene.tracking import Tracker

log = logging.getLogger(__name__)

Demand = Sequence[tuple[Size, float]]
"""Each camera's frame size, and its frames a second, or 0 if that is unknown."""

STEPS = 1 / REACH, 0.35, 0.5, 0.7, 1, 1.5, 2, 3, REACH
"""Times the card's budget. They are few, so that the next start finds its engine in the cache."""
BUSY = 0.8  # of the time: the rest is for decoding and publishing
ABOUT_RIGHT = 1.0  # of the time, up to which a budget that is compiled already stays
GROWTH = 1.2  # time grows as tokens to this power at most, and at least in step with them
ROUNDS = 3  # of measuring
RUNS = 4  # of which the first warms up
PATCH = 14  # pixels along a token's side in the backbone: a frame has no detail for more tokens


def budgets(card: ModelCard, sizes: Sequence[Size]) -> list[int]:
    useful = max(card.tokens, *(height * width / PATCH**2 for height, width in sizes))
    steps = {max(4, math.ceil(step * card.tokens)) for step in STEPS}
    return sorted(tokens for tokens in steps if tokens <= useful)


def choose_budget(choices: Sequence[int], first: int, load: Callable[[int], float]) -> int:
    """`load` measures the share of the time that a budget takes. Each call may cost an engine."""
    loads: dict[int, float] = {}
    tokens = first
    while tokens not in loads and len(loads) < ROUNDS:
        loads[tokens] = load(tokens)
        untried = [c for c in choices if c not in loads and len(loads) < ROUNDS]
        fitting = [c for c in loads if loads[c] <= ABOUT_RIGHT]
        fitting += [c for c in untried if _estimate(loads, c) <= BUSY]
        tokens = max(fitting, default=choices[0])
    return tokens


def _estimate(loads: dict[int, float], tokens: int) -> float:
    """A second measurement shows the time that does not grow, which on a GPU is most of it."""
    *earlier, (last, measured) = loads.items()
    if not earlier:
        return measured * float(max(tokens / last, (tokens / last) ** GROWTH))
    other, before = earlier[-1]
    slope = max(0, (measured - before) / (last**GROWTH - other**GROWTH))
    return measured + float(slope * (tokens**GROWTH - last**GROWTH))


def settle_tokens(
    segmenter: Segmenter, demand: Demand, turn: AbstractContextManager[object] | None = None
) -> int:
    """Sets the segmenter's tokens, and compiles for them. Each timed run holds `turn`."""
    card, session, sizes = segmenter.model.card, segmenter.session, [size for size, _ in demand]
    every = budgets(card, sizes)
    stored = [c for c in every if all(session.is_stored(card.input_size(s, c)) for s in sizes)]
    first = min(choices := stored or every, key=lambda tokens: abs(tokens - card.tokens))

    def prepare(tokens: int) -> None:
        segmenter.tokens = tokens
        for size in sizes:
            segmenter.prepare(size)

    def load(tokens: int) -> float:
        prepare(tokens)
        seconds = {size: _seconds(segmenter, size, turn or nullcontext()) for size in set(sizes)}
        busy = sum(rate * seconds[size] for size, rate in demand)
        log.info("With %d tokens, the cameras would take %.0f%% of the time", tokens, 100 * busy)
        return busy

    known = card.kind == "student" and len(choices) > 1 and all(rate for _, rate in demand)
    try:
        prepare(choose_budget(choices, first, load) if known else first)
    except ShapeError as error:
        log.warning("Keeping to %d tokens. %s", first, error)
        segmenter.tokens = first
    session.keep_only([segmenter.input_size(size) for size in sizes])
    return segmenter.tokens


def _seconds(segmenter: Segmenter, size: Size, turn: AbstractContextManager[object]) -> float:
    """With tracking and steadying, which grow with the tokens too, and outweigh a GPU's time."""
    rgb, tracker, steadier, times = resize_image(synthetic_frame(), size), Tracker(), Steadier(), []
    for run in range(RUNS):
        with turn:
            start = time.perf_counter()
            steadier(tracker(segmenter.segment(rgb), run / 10), rgb, run / 10)
            times.append(time.perf_counter() - start)
    return median(times[1:])
