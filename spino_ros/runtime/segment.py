"""`spino segment`: a dataset of predictions. A generator's are the pseudo-labels."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from spino_ros.core.drawing import preview
from spino_ros.core.frame import Sample
from spino_ros.data.datasets.dataset import INDEX, Dataset
from spino_ros.data.datasets.writer import DatasetWriter
from spino_ros.data.images import write_image
from spino_ros.data.sources import Source, as_source
from spino_ros.runtime.model import Model
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.system.distributed import on_first_rank, own_share
from spino_ros.system.files import claim_output, digest
from spino_ros.system.progress import progress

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
    claim_output(output, digest(opened.fingerprint(), checksums, segmenter.tokens))
    if on_first_rank((output / INDEX).exists):
        log.info("%s is segmented already", output)
    else:
        writer = DatasetWriter(output, segmenter.labels)
        mine = {name for name in own_share([*checksums]) if not writer.has(name)}
        for frame in progress(source.frames(mine), "Segmenting", len(mine)):
            found = segmenter(frame.rgb)
            writer.add(Sample(frame, found.as_crowds() if opened.card.crowds else found))
        on_first_rank(lambda: writer.finish([*checksums]))
    dataset = Dataset(output)
    if overlays:
        indices = own_share(range(len(dataset)))
        for sample in (dataset[i] for i in progress(indices, "Drawing overlays", len(indices))):
            picture = preview(sample.frame.rgb, sample.panoptic, dataset.labels)
            write_image(output / OVERLAYS / f"{sample.frame.name}.jpg", picture)
    return dataset
