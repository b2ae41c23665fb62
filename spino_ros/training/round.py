"""What `learn` does between its steps, when it has no earlier model to go on from."""

from pathlib import Path

from spino_ros.data.datasets.dataset import Dataset
from spino_ros.runtime.model import Model
from spino_ros.training.fit import FOLDS, GENERATOR, fit_generator
from spino_ros.training.plan import Plan
from spino_ros.training.validation.cross_validation import cross_validate


class Round:
    FRAME_STEP = 1
    """One of this many frames is pseudo-labelled."""

    def __init__(self, plan: Plan, work: Path) -> None:
        self.plan, self._work = plan, work

    @property
    def validates(self) -> bool:
        """Whether its generator is new, and so is cross-validated."""
        return True

    def fit_generator(self) -> tuple[Model, Dataset | None]:
        """Also gives the predictions for held-out frames."""
        choice, held_out = cross_validate(self.plan, self._work / FOLDS)
        return fit_generator(self.plan, self._work / GENERATOR, choice), held_out

    def student_plan(self, pseudo: Dataset) -> Plan:
        return self.plan

    def verdict(self) -> list[str]:
        """What it has to add to the report's findings."""
        return []
