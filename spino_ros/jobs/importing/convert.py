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

from spino_ros.core.draw import preview
from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.core.progress import progress
from spino_ros.data.classes import CLASS_LIST, hints_of, write_classes
from spino_ros.data.dataset import INDEX, Dataset
from spino_ros.data.dataset_writer import DatasetWriter
from spino_ros.data.files import Names, claim, digest, require_apart
from spino_ros.data.images import write_image
from spino_ros.jobs.importing.gather import Labelled, gather
from spino_ros.jobs.importing.tally import Tally
from spino_ros.jobs.importing.vocabulary import Translation, Vocabulary

log = logging.getLogger(__name__)


def import_labels(
    exports: Sequence[Path],
    output: Path,
    classes: Path | None = None,
    images: Path | None = None,
    known: LabelSpace | None = None,
    previews: bool = True,
    accept_prefill: bool = False,
) -> Tally:
    """Merges rounds of labels into the dataset `output`.

    Called again with the same labels, it follows the class list that is there, edited or not.
    `known` says which classes are things where the exports do not.
    """
    require_apart(output, [*exports, images] if images else exports)
    with gather(exports, images, output, accept_prefill) as (found, hints):
        frames, vocabulary, job = _survey(found, exports)
        claim(output, job)
        if not classes and (output / CLASS_LIST).exists():
            classes = output / CLASS_LIST
        settled = vocabulary.settle([*hints, *(hints_of(known) if known else ())], classes)
        translate = Translation(settled)
        labels, names = translate.labels, Names()
        writer, tally = DatasetWriter(output, labels), Tally(labels)
        (output / INDEX).unlink(missing_ok=True)  # it would not match the maps until the end
        for labelled in progress(frames, "Importing", len(frames)):
            frame, drawing = labelled.draw()
            sample = Sample(replace(frame, name=names.take(frame.name)), translate(drawing))
            writer.add(sample)
            tally.add(sample.panoptic)
            if previews:
                picture = preview(frame.rgb, sample.panoptic, labels)
                write_image(output / "previews" / f"{sample.frame.name}.jpg", picture)
        writer.finish()
    if not (classes and classes.resolve() == (output / CLASS_LIST).resolve()):
        colors = {category.name: category.color for category in labels.classes}
        write_classes(output / CLASS_LIST, [h._replace(color=colors.get(h.name)) for h in settled])
    for doubt in tally.doubts():
        log.warning("%s", doubt)
    return tally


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
    found: list[Labelled], exports: Sequence[Path]
) -> tuple[list[Labelled], Vocabulary, str]:
    """Reads everything before anything is written. Gives the frames that have labels."""
    frames, vocabulary, remarks, blank, sums = [], Vocabulary(), Counter[str](), [], []
    for labelled in progress(found, "Reading the labels", len(found)):
        frame, drawing = labelled.draw()
        remarks += drawing.remarks
        areas = np.bincount(drawing.ids.ravel(), minlength=len(drawing.objects) + 1)[1:]
        if hidden := [drawing.objects[number][0] for number in np.flatnonzero(areas == 0)]:
            log.warning("In %s, fully hidden or empty: %s.", frame.name, ", ".join(hidden))
        if not areas.any():
            blank.append(frame.name)
            continue
        frames.append(labelled)
        vocabulary.add(drawing)
        sums.append(
            (frame.name, zlib.crc32(frame.rgb.data), zlib.crc32(drawing.ids.data), drawing.objects)
        )
    causes = [f"{count} {remark}" for remark, count in remarks.items()]
    if not frames:
        where, why = ", ".join(map(str, exports)), "; ".join(causes) or "no shapes"
        raise SpinoError(f"{where} has no labelled region ({why}): draw polygons or masks.")
    for cause in causes:
        log.warning("%s.", cause)
    if blank:
        log.warning("Left out, since nothing is labelled in them: %s.", ", ".join(blank))
    return frames, vocabulary, digest(sums)
