"""The import itself, and the way in for every command that takes labels."""

import logging
import weakref
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp

import numpy as np

from spino_ros.core.drawing import preview
from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.data.datasets.dataset import INDEX, Dataset
from spino_ros.data.datasets.writer import DatasetWriter
from spino_ros.data.images import write_image
from spino_ros.labelling.class_list import CLASS_LIST, specs_of, write_classes
from spino_ros.labelling.importing.class_counts import ClassCounts
from spino_ros.labelling.importing.class_list_builder import ClassListBuilder, LabelMapping
from spino_ros.labelling.importing.empty_frames import Empty, kept_empty_frames
from spino_ros.labelling.importing.gather import AnnotatedImage, gather
from spino_ros.system.files import Names, claim_output, digest, require_not_inside
from spino_ros.system.progress import progress

log = logging.getLogger(__name__)


def import_labels(
    inputs: Sequence[Path],
    output: Path,
    classes: Path | None = None,
    images: Path | None = None,
    known: LabelSpace | None = None,
    previews: bool = True,
    accept_prefill: bool = False,
    empty: Empty = "auto",
) -> ClassCounts:
    """Merges rounds of labels into the dataset `output`.

    Called again with the same labels, it follows the class list that is there, edited or not.
    `known` says which classes are things where the exports do not. `empty` says what becomes of
    frames without shapes.
    """
    require_not_inside(output, [*inputs, images] if images else inputs)
    with gather(inputs, images, output, accept_prefill) as (found, specs):
        frames, blank, builder, job = _survey(found, inputs)
        claim_output(output, job)
        own_list = output / CLASS_LIST
        listed = classes or (own_list if own_list.exists() else None)
        settled = builder.settle([*specs, *(specs_of(known) if known else ())], listed)
        counts = _write_dataset(frames, blank, empty, LabelMapping(settled), output, previews)
    if not (listed and listed.resolve() == own_list.resolve()):
        colors = {category.name: category.color for category in counts.labels.classes}
        write_classes(own_list, [spec._replace(color=colors.get(spec.name)) for spec in settled])
    for warning in counts.warnings():
        log.warning("%s", warning)
    return counts


def open_labels(
    labels: Path | Dataset, known: LabelSpace | None = None, classes: Path | None = None
) -> Dataset:
    """A dataset as it is, or anything that `import` reads, imported for as long as it is in use."""
    if isinstance(labels, Dataset):
        return labels
    if (labels / INDEX).is_file() and (labels / "images").is_dir() and not classes:
        return Dataset(labels)
    scratch = Path(mkdtemp(prefix="spino-labels-"))
    try:
        import_labels([labels], scratch, classes, known=known, previews=False)
        weakref.finalize(dataset := Dataset(scratch), rmtree, scratch)
    except BaseException:
        rmtree(scratch)
        raise
    return dataset


def _survey(
    found: list[AnnotatedImage], inputs: Sequence[Path]
) -> tuple[list[AnnotatedImage], list[AnnotatedImage], ClassListBuilder, str]:
    """Reads everything before anything is written. Gives the labelled and the empty frames."""
    frames, builder, warnings, blank, sums = [], ClassListBuilder(), Counter[str](), [], []
    empty = []
    for labelled in progress(found, "Reading the labels", len(found)):
        frame, raster = labelled.draw()
        warnings += raster.warnings
        areas = np.bincount(raster.ids.ravel(), minlength=len(raster.objects) + 1)[1:]
        if hidden := [raster.objects[number][0] for number in np.flatnonzero(areas == 0)]:
            log.warning("In %s, fully hidden or empty: %s.", frame.name, ", ".join(hidden))
        if not (raster.objects or raster.warnings or raster.voided):
            empty.append(labelled)
            continue
        if not areas.any():
            blank.append(frame.name)
            continue
        frames.append(labelled)
        builder.add(raster)
        sums.append(
            (frame.name, zlib.crc32(frame.rgb.data), zlib.crc32(raster.ids.data), raster.objects)
        )
    causes = [f"{count} {warning}" for warning, count in warnings.items()]
    if not frames:
        where, why = ", ".join(map(str, inputs)), "; ".join(causes) or "no shapes"
        raise SpinoError(f"{where} has no labelled region ({why}): draw polygons or masks.")
    for cause in causes:
        log.warning("%s.", cause)
    if blank:
        log.warning("Left out, since nothing is labelled in them: %s.", ", ".join(blank))
    return frames, empty, builder, digest(sums)


def _write_dataset(
    frames: list[AnnotatedImage],
    blank: list[AnnotatedImage],
    empty: Empty,
    mapping: LabelMapping,
    output: Path,
    previews: bool,
) -> ClassCounts:
    labels, names, written = mapping.labels, Names(), {}
    writer, counts = DatasetWriter(output, labels), ClassCounts(labels)
    (output / INDEX).unlink(missing_ok=True)  # it would not match the maps until the end

    def write(some: list[AnnotatedImage]) -> None:
        for one in progress(some, "Importing", len(some)) if some else ():
            frame, raster = one.draw()
            name, panoptic = names.take(frame.name), mapping(raster)
            writer.add(Sample(replace(frame, name=name), panoptic))
            counts.add(panoptic)
            written[name] = one.stem
            if previews:
                picture = preview(frame.rgb, panoptic, labels)
                write_image(output / "previews" / f"{name}.jpg", picture)

    write(frames)
    filled = counts.pixels.sum() / (counts.pixels.sum() + counts.void)
    write(kept_empty_frames(blank, frames, filled, empty))
    writer.finish(sorted(written, key=written.__getitem__))
    return counts
