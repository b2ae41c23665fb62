"""How long learning will take on this machine."""

import timeit
from functools import cache

from spino_ros.core.card import Architecture
from spino_ros.nets.backbone import Backbone
from spino_ros.nets.device import placement
from spino_ros.nets.generator import WINDOW
from spino_ros.training.methods import method_of
from spino_ros.training.plan import Plan

VIEW_SECONDS, FRAME_SECONDS, OTHER_SECONDS = 0.03, 0.3, 120  # the work outside the networks


def estimate_minutes(plan: Plan, frames: int) -> float:
    """Times each backbone on one window, and scales that to all the tokens of the recipe."""
    generator, student = plan.recipe.generator, plan.recipe.student
    first = method_of(plan.generator).generator_compute(plan, frames)
    steps = method_of(plan.student).student_step_compute(plan) * student.steps * student.batch
    seconds = first * _token_seconds(generator.architecture.backbone)
    seconds += (
        student.tokens * (student.views + steps) * _token_seconds(student.architecture.backbone)
    )
    other = VIEW_SECONDS * (generator.views + student.views) + FRAME_SECONDS * frames
    return (seconds + other + OTHER_SECONDS) / 60


@cache
def _token_seconds(name: str) -> float:
    backbone = Backbone(Architecture(name, (-1,), 16, (1, 1, 1), 0))
    backbone.place(*placement())
    image = backbone.mean.new_zeros(1, 3, 16 * WINDOW, 16 * WINDOW)
    seconds = timeit.repeat(lambda: backbone.compiled_forward(image).cpu(), number=1, repeat=5)
    return min(seconds) / WINDOW**2
