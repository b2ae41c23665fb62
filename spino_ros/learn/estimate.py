"""How long learning will take on this machine."""

import timeit
from functools import cache

from spino_ros.core.card import Architecture
from spino_ros.data.dataset import Dataset
from spino_ros.learn.folds import FOLDS, SHORTER
from spino_ros.learn.recipe import Recipe
from spino_ros.nets.backbone import Backbone
from spino_ros.nets.device import placement
from spino_ros.nets.generator import WINDOW

# Measured with the default recipe, against the time that the backbone takes for one token.
GENERATOR_STEP, STUDENT_STEP, INFERENCE = 0.42, 0.8, 1.5
OUTLINING = 15_000  # a frame
VIEW_SECONDS, FRAME_SECONDS, OTHER_SECONDS = 0.03, 0.3, 120  # the work outside the networks
PAPER_GENERATOR, PAPER_STUDENT = 2.5, 12  # the same for the paper's, from their arithmetic


def estimate_minutes(recipe: Recipe, truth: Dataset, frames: int) -> float:
    """Times each backbone on one window, and scales that to all the tokens of the recipe."""
    generator, student, looks = recipe.generator, recipe.student, recipe.generator.architecture
    if looks.adapter == "paper":
        passes = 2 * generator.views + frames * looks.tile_count
        first = PAPER_GENERATOR * generator.tokens * passes
    else:
        steps = GENERATOR_STEP * generator.steps * generator.batch * (1 + FOLDS * SHORTER)
        scanned = (frames + len(truth)) * generator.tokens * sum(scale**2 for scale in looks.scales)
        first = WINDOW**2 * (generator.views * (1 + SHORTER) + steps) + INFERENCE * scanned
        first += OUTLINING * (frames + len(truth)) * bool(generator.outliner_for(truth.labels))
    step = (
        PAPER_STUDENT if student.architecture.adapter == "paper" else STUDENT_STEP * recipe.window
    )
    second = student.tokens * (student.views + step * student.steps * student.batch)
    other = VIEW_SECONDS * (generator.views + student.views) + FRAME_SECONDS * frames
    seconds = first * _token_seconds(looks.backbone)
    seconds += second * _token_seconds(student.architecture.backbone)
    return (seconds + other + OTHER_SECONDS) / 60


@cache
def _token_seconds(name: str) -> float:
    backbone = Backbone(Architecture(name, (-1,), 16, (1, 1, 1), 0))
    backbone.place(*placement())
    image = backbone.mean.new_zeros(1, 3, 16 * WINDOW, 16 * WINDOW)
    return min(timeit.repeat(lambda: backbone.quickly(image).cpu(), number=1, repeat=5)) / WINDOW**2
