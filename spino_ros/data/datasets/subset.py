"""Some frames of a dataset, as a dataset."""

from collections.abc import Iterable
from pathlib import Path

from spino_ros.data.datasets.dataset import INDEX, Dataset
from spino_ros.data.datasets.writer import DatasetWriter


def write_subset(dataset: Dataset, names: Iterable[str], folder: Path) -> Path:
    if not (folder / INDEX).exists():
        writer = DatasetWriter(folder, dataset.labels)
        for name in names:
            writer.add(dataset[dataset.names.index(name)])
        writer.finish()
    return folder
