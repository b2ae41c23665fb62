"""Whether a frame without shapes shows none of the classes, or was only not labelled yet."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Literal

from spino_ros.core.errors import short_list
from spino_ros.data.datasets.background import MAX_FILLED
from spino_ros.labelling.formats.shapes import AnnotationFile, ImageAnnotation
from spino_ros.labelling.importing.gather import AnnotatedImage

log = logging.getLogger(__name__)

Empty = Literal["auto", "keep", "skip"]
MAX_AT_END = 2  # more empty frames after the last labelled one are work that is still to do


def kept_empty_frames(
    empty: Sequence[AnnotatedImage], labelled: Sequence[AnnotatedImage], filled: float, rule: Empty
) -> list[AnnotatedImage]:
    """`filled` is the share of the `labelled` frames' pixels that have a class."""
    kept = list(empty) if rule == "keep" else []
    if rule == "auto" and filled <= MAX_FILLED:  # or else every frame has something to label
        undone = _undone(empty, labelled)
        kept = [frame for frame in empty if frame not in undone]
    if kept:
        log.warning(
            "Kept as frames that show none of the classes: %s. If they are just not labelled "
            "yet, give `spino import` --empty skip.",
            short_list([frame.stem for frame in kept]),
        )
    if left := [frame.stem for frame in empty if frame not in kept]:
        log.warning(
            "Left out, since they seem not to be labelled yet: %s. If they show none of the "
            "classes, give `spino import` --empty keep.",
            short_list(left),
        )
    return kept


def _undone(
    empty: Sequence[AnnotatedImage], labelled: Collection[AnnotatedImage]
) -> set[AnnotatedImage]:
    """Most tools list every frame of a job, and do not say which ones a person has seen."""
    undone = {frame for frame in empty if frame.annotation.finished is False}
    doubtful = defaultdict[AnnotationFile, dict[ImageAnnotation, AnnotatedImage]](dict)
    for frame in empty:
        if frame.annotation.finished is None:
            doubtful[frame.label_file][frame.annotation] = frame
    for label_file, frames in doubtful.items():
        at_end = [frames[a] for a in takewhile(frames.__contains__, label_file.annotations[::-1])]
        if len(frames) > sum(frame.label_file is label_file for frame in labelled):
            undone.update(frames.values())
        elif len(at_end) > MAX_AT_END:
            undone.update(at_end)
    return undone
