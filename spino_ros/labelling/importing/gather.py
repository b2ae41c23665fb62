"""Finding the labelled frames in exports: each annotation with its picture."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

import numpy as np

from spino_ros.core.errors import SpinoError, short_list
from spino_ros.core.frame import Frame
from spino_ros.data.folders import VIDEO_SUFFIXES
from spino_ros.data.images import decode_picture, read_image
from spino_ros.data.sampling import is_same, thumbnail
from spino_ros.labelling.class_list import CLASS_LIST, ClassSpec, is_class_list, read_classes
from spino_ros.labelling.formats import coco, unread
from spino_ros.labelling.formats.detect import read_annotation_files, read_numbered, reading_errors
from spino_ros.labelling.formats.folder import Folder, open_export, report_missing
from spino_ros.labelling.formats.shapes import AnnotationFile, ImageAnnotation, Raster, flatten
from spino_ros.labelling.importing.video_frames import of_video, with_frames
from spino_ros.labelling.prefill import is_unchanged_prefill

log = logging.getLogger(__name__)

TOOLS = "COCO, labelme, CVAT, Label Studio, Cityscapes, VOC, YOLO, ISAT or VIA, and no masks"


@dataclass(frozen=True, eq=False)
class AnnotatedImage:
    label_file: AnnotationFile
    annotation: ImageAnnotation
    picture: Path | None
    """None where the annotation holds it."""

    @property
    def stem(self) -> str:
        return (self.picture or PureWindowsPath(self.annotation.image)).stem.lstrip(".") or "frame"

    @property
    def place(self) -> str:
        return f"{self.annotation.image} in {self.label_file.file}"

    def frame(self) -> Frame:
        if self.picture:
            return Frame(read_image(self.picture), self.stem, path=self.picture)
        return Frame(decode_picture(self.annotation.embedded or b"", self.place), self.stem)

    @cached_property
    def look(self) -> np.ndarray:
        """Tells whether two frames of one name are one, though a tool has compressed it anew."""
        return thumbnail(self.frame(), 32)[..., 0]

    @property
    def prefilled(self) -> bool:
        """Whether its labels are a model's guess, which nobody has corrected."""
        return self.annotation.prefilled or is_unchanged_prefill(self.label_file.file)

    @cached_property
    def blank(self) -> bool:
        return not self.draw()[1].ids.any()

    def draw(self) -> tuple[Frame, Raster]:
        frame = self.frame()
        if (size := self.annotation.size or frame.size) != frame.size:
            turned = size == frame.size[::-1]
            raise SpinoError(
                f"The labels of {self.place} are for {size[1]}x{size[0]}, but the picture is "
                f"{frame.size[1]}x{frame.size[0]}{' when upright' * turned}: "
                f"label it {'upright' if turned else 'at its own size'}."
            )
        with reading_errors(self.label_file.file):
            return frame, flatten(self.annotation.shapes(size), size)


@contextmanager
def gather(
    paths: Sequence[Path], images: Path | None, output: Path, accept_prefill: bool
) -> Iterator[tuple[list[AnnotatedImage], list[ClassSpec]]]:
    """The frames, and what the exports say of their classes. A later round replaces a frame."""
    with ExitStack() as stack:
        elsewhere = [stack.enter_context(open_export(images))[0]] if images else []
        video = images if images and _is_video(images) else None
        by_stem: dict[str, list[AnnotatedImage]] = defaultdict(list)
        specs: list[ClassSpec] = []
        untouched: list[str] = []
        for path in paths:
            folder, files = stack.enter_context(open_export(path.expanduser()))
            # An earlier run's output may lie among the labels.
            files = [file for file in files if not file.resolve().is_relative_to(output.resolve())]
            label_files, homes = _label_files(path, folder, files, elsewhere), [folder, *elsewhere]
            label_files = [_with_video(one, homes, video, stack) for one in label_files]
            for frame in _with_pictures(path, label_files, homes):
                if frame.prefilled and not accept_prefill:
                    untouched.append(frame.stem)
                else:
                    _add(frame, by_stem[frame.stem], label_files)
            specs += _classes(label_files, homes)
        if untouched:
            text = (
                f"Left out, since their labels are still the model's own: {short_list(untouched)}. "
                "Correct them or, if they are right, give `spino import` --accept-prefill."
            )
            if not by_stem:
                raise SpinoError(text)
            log.warning("%s", text)
        yield [frame for stem in sorted(by_stem) for frame in by_stem[stem]], specs


def _label_files(
    path: Path, folder: Folder, files: list[Path], elsewhere: list[Folder]
) -> list[AnnotationFile]:
    found = _beside_no_dataset(read_annotation_files(folder, files))
    if all(is_unchanged_prefill(one.file) for one in found):
        found += read_numbered(folder, files, elsewhere)
    if not found:
        unread.refuse_known(files)
        raise SpinoError(f"{path} holds no labels of {TOOLS}: give one export, or its zip.")
    return _corrected(found)


def _beside_no_dataset(label_files: list[AnnotationFile]) -> list[AnnotationFile]:
    """A dataset of ours stands for its whole folder, in which `select` may have pre-filled."""
    homes = [one.file.parent for one in label_files if one.tool == coco.OURS]
    beside = {
        one
        for one in label_files
        if one.tool != coco.OURS and any(map(one.file.is_relative_to, homes))
    }
    if edited := sorted(one.file.name for one in beside if not is_unchanged_prefill(one.file)):
        log.warning(
            "Left out, since they lie in a dataset: %s. To merge them, add them to LABELS.",
            short_list(edited),
        )
    return [one for one in label_files if one not in beside]


def _classes(label_files: list[AnnotationFile], homes: list[Folder]) -> Iterator[ClassSpec]:
    """The first to speak of a class counts. A dataset knows better than its pre-fills' list."""
    places = ["."] if any(one.tool == coco.OURS for one in label_files) else [".", "images"]
    for home in homes:
        for listed in (home.root / place / CLASS_LIST for place in places):
            if home.holds(listed) and is_class_list(listed):
                yield from read_classes(listed)
    for label_file in label_files:
        yield from label_file.classes


def _is_video(file: Path) -> bool:
    return file.suffix.lower() in VIDEO_SUFFIXES and file.is_file()


def _with_video(
    label_file: AnnotationFile, homes: list[Folder], chosen: Path | None, stack: ExitStack
) -> AnnotationFile:
    """A video stands in only where the export has none of its frames as pictures."""
    if not (of_video(label_file) and all(a.picture is None for a in label_file.annotations)):
        return label_file
    names = (annotation.image for annotation in label_file.annotations)
    masks = {mask for annotation in label_file.annotations for mask in annotation.masks}
    if not chosen and any(f.find_image(n, label_file.file, masks) for n in names for f in homes):
        return label_file
    near = {file.resolve() for home in homes for file in home.files if _is_video(file)}
    named = [file for file in sorted(near) if file.name in (label_file.videos or [file.name])]
    if not (videos := [chosen] if chosen else named):
        return label_file
    return with_frames(label_file, videos, Path(stack.enter_context(TemporaryDirectory())))


def _corrected(label_files: list[AnnotationFile]) -> list[AnnotationFile]:
    """`select` pre-fills for every tool. Only the one that the user has worked in counts."""
    changed = {one for one in label_files if not is_unchanged_prefill(one.file)}
    # labelme has a file for each frame, and its unchanged ones are to be named.
    in_labelme = any(one.tool == "labelme" for one in changed) or not changed
    kept = [one for one in label_files if one in changed or (in_labelme and one.tool == "labelme")]
    return kept or label_files


def _with_pictures(
    path: Path, label_files: list[AnnotationFile], folders: list[Folder]
) -> list[AnnotatedImage]:
    masks = {mask for one in label_files for image in one.annotations for mask in image.masks}
    found, missing = [], []
    for label_file in label_files:
        claims = defaultdict(list)
        for annotation in label_file.annotations:
            pictures = (f.find_image(annotation.image, label_file.file, masks) for f in folders)
            picture = annotation.picture or (
                None if annotation.embedded else next(filter(None, pictures), None)
            )
            claims[picture].append(annotation)
        for picture, annotations in claims.items():
            for annotation in annotations:
                # left/1.png does not stand in for right/1.png.
                home = PureWindowsPath(annotation.image).parent.name.casefold()
                own = picture and (len(annotations) == 1 or home == picture.parent.name.casefold())
                if annotation.embedded or own:
                    found.append(AnnotatedImage(label_file, annotation, picture))
                else:
                    missing.append(annotation.image if picture else annotation.image.split("/")[-1])
    report_missing(path, missing, bool(found))
    return found


def _add(
    frame: AnnotatedImage, same_name: list[AnnotatedImage], this_round: list[AnnotationFile]
) -> None:
    for other in list(same_name):
        if other.label_file is frame.label_file or not is_same(other.look, frame.look):
            continue
        if frame.blank:  # exports list unlabelled frames too
            return
        if other.blank:
            same_name.remove(other)
        elif other.label_file not in this_round:
            if frame.prefilled:
                return
            log.info("%s replaces the earlier labels of %s.", frame.label_file.file, frame.stem)
            same_name.remove(other)
        elif frame.label_file.tool != other.label_file.tool or frame.picture == other.picture:
            raise SpinoError(
                f"{other.label_file.file} and {frame.label_file.file} both label {frame.stem}: "
                "give only the one that counts."
            )
    same_name.append(frame)
