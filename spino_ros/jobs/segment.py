"""`spino segment`: a dataset of predictions. A generator's are the pseudo-labels."""

import logging
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from spino_ros.core.draw import preview
from spino_ros.core.frame import Sample
from spino_ros.core.progress import progress
from spino_ros.core.team import Team, wait_until
from spino_ros.data.dataset import INDEX, Dataset
from spino_ros.data.dataset_writer import DatasetWriter
from spino_ros.data.files import claim, digest
from spino_ros.data.images import write_image
from spino_ros.data.sources import Source, as_source
from spino_ros.runtime.model import Model
from spino_ros.runtime.segmenter import Segmenter

log = logging.getLogger(__name__)

OVERLAYS = "overlays"


def segment(
    model: str | Path,
    sources: Source | Sequence[Path],
    output: Path,
    backend: str = "auto",
    only: Collection[str] | None = None,
    tokens: int | None = None,
    overlays: bool = False,
) -> Dataset:
    """Segments every frame, or `only` those of these names. Called again, it resumes.

    Under torchrun, each process takes its share of the frames.
    """
    source, opened = as_source(sources), Model.open(model)
    segmenter, checksums = Segmenter(opened, backend, tokens=tokens), source.checksums(only)
    claim(output, digest(opened.fingerprint(), checksums, segmenter.tokens))
    if (output / INDEX).exists():
        log.info("%s is segmented already", output)
    else:
        _predict(segmenter, source, list(checksums), output)
    dataset = Dataset(output)
    if overlays and Team.here().leads:
        for sample in progress(dataset, "Drawing the overlays", len(dataset)):
            picture = preview(sample.frame.rgb, sample.panoptic, dataset.labels)
            write_image(output / OVERLAYS / f"{sample.frame.name}.jpg", picture)
    return dataset


def _predict(segmenter: Segmenter, source: Source, names: list[str], output: Path) -> None:
    writer, team = DatasetWriter(output, segmenter.labels), Team.here()
    mine = {name for name in team.share(names) if not writer.has(name)}
    for frame in progress(source.frames(mine), "Segmenting", len(mine)):
        writer.add(Sample(frame, segmenter(frame.rgb)))
    if team.leads:
        for name in names:
            wait_until(partial(writer.has, name))
        writer.finish(names)
    wait_until((output / INDEX).exists)
