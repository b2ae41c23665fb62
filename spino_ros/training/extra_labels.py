"""A labelled set from elsewhere, which shows some of the user's classes in far more variety."""

from collections.abc import Sequence
from dataclasses import replace

from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Segment
from spino_ros.data.datasets.background import has_background
from spino_ros.data.datasets.dataset import Dataset


class ExtraLabels(Sequence[Sample]):
    """Its frames, in the user's classes. These are matched by name."""

    def __init__(self, dataset: Dataset, labels: LabelSpace, background: bool) -> None:
        self._dataset, self._labels, self._filled = dataset, labels, has_background(dataset)
        shared = {labels.index(c.name): c for c in dataset.drawn() if c.name in labels}
        if not shared:
            raise SpinoError(
                f"{dataset.folder} and the labels share no class name: name the classes alike."
            )
        for label, category in shared.items():
            if labels[label].is_thing != category.is_thing:
                raise SpinoError(
                    f"{category.name!r} is a thing in only one of {dataset.folder} and the labels: "
                    "give it the same kind in both."
                )
        self.merged = [label not in shared for label in range(len(labels) + background)]
        """The user's classes that it lacks. All else that it shows may be any of them."""

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: int) -> Sample:  # type: ignore[override]
        sample = self._dataset[index]
        segments = tuple(map(self._renamed, sample.panoptic.segments))
        truth = replace(sample.panoptic, segments=segments)
        if self._filled and any(self.merged):
            truth = truth.filled(self.merged.index(True))
        return Sample(sample.frame, truth)

    def fingerprint(self) -> str:
        return self._dataset.fingerprint()

    def _renamed(self, segment: Segment) -> Segment:
        """A thing of another class stays a thing, so the mask head learns from it too."""
        if (name := self._dataset.labels[segment.label].name) in self._labels:
            return replace(segment, label=self._labels.index(name))
        if any(self.merged):
            return replace(segment, label=self.merged.index(True))
        return replace(segment, label=0, score=0)  # which gives it no weight
