"""The steps of learning, and how long they will take on this machine."""

import logging
import math
import timeit
from functools import cache

from spino_ros.core.card import Architecture
from spino_ros.nets.backbone import Backbone
from spino_ros.nets.device import placement
from spino_ros.nets.generator import WINDOW
from spino_ros.training.methods import method_of
from spino_ros.training.plan import Plan

log = logging.getLogger(__name__)

VIEW_SECONDS, FRAME_SECONDS, OTHER_SECONDS = 0.02, 0.3, 60  # the work outside the networks
FIT, SEGMENT, TRAIN = STEPS = "fitting the generator", "pseudo-labelling", "training the student"


class Timetable:
    def __init__(self, plan: Plan, frames: int, validated: bool) -> None:
        """Times each backbone on one window, and scales that to all the tokens of the recipe."""
        generator, student = plan.recipe.generator, plan.recipe.student
        validation, fitting, frame = method_of(plan.generator).generator_compute(plan)
        steps = method_of(plan.student).student_step_compute(plan) * student.steps * student.batch
        slow, fast = (_token_seconds(one.architecture.backbone) for one in (generator, student))
        self._seconds = (
            slow * (validated * validation + fitting) + VIEW_SECONDS * generator.views,
            frames * (slow * frame + FRAME_SECONDS),
            fast * student.tokens * (student.views + steps) + VIEW_SECONDS * student.views,
        )

    def announce(self, step: str) -> None:
        done = STEPS.index(step)
        minutes = math.ceil((sum(self._seconds[done:]) + OTHER_SECONDS) / 60)
        log.info("Step %d of %d: %s. About %d min are left.", done + 1, len(STEPS), step, minutes)


@cache
def _token_seconds(name: str) -> float:
    backbone = Backbone(Architecture(name, (-1,), 16, (1, 1, 1), 0))
    backbone.place(*placement())
    image = backbone.mean.new_zeros(1, 3, 16 * WINDOW, 16 * WINDOW)
    seconds = timeit.repeat(lambda: backbone.compiled_forward(image).cpu(), number=1, repeat=5)
    return min(seconds) / WINDOW**2
