"""Finding the labelled frames in exports: each annotation with its picture."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath

import numpy as np

from spino_ros.core.errors import SpinoError, short_list
from spino_ros.core.frame import Frame
from spino_ros.data.images import decode_picture, read_image
from spino_ros.data.sampling import is_same, thumbnail
from spino_ros.labelling.class_list import CLASS_LIST, ClassSpec, read_classes
from spino_ros.labelling.formats.detect import read_annotation_files, reading_errors
from spino_ros.labelling.formats.folder import Folder, open_export
from spino_ros.labelling.formats.shapes import AnnotationFile, ImageAnnotation, Raster, flatten
from spino_ros.labelling.prefill import is_unchanged_prefill

log = logging.getLogger(__name__)

TOOLS = "COCO, labelme, CVAT, Label Studio or Cityscapes"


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
        by_stem: dict[str, list[AnnotatedImage]] = defaultdict(list)
        specs: list[ClassSpec] = []
        untouched: list[str] = []
        for path in paths:
            folder, files = stack.enter_context(open_export(path.expanduser()))
            # An earlier run's output may lie among the labels.
            files = [file for file in files if not file.resolve().is_relative_to(output.resolve())]
            label_files = _corrected(read_annotation_files(folder, files))
            if not label_files:
                raise SpinoError(f"{path} holds no labels of {TOOLS}: give one export, or its zip.")
            for frame in _with_pictures(path, label_files, [folder, *elsewhere]):
                if frame.prefilled and not accept_prefill:
                    untouched.append(frame.stem)
                else:
                    _add(frame, by_stem[frame.stem], label_files)
            for home in (folder, *elsewhere):
                for listed in (home.root / CLASS_LIST, home.root / "images" / CLASS_LIST):
                    specs += read_classes(listed) if home.holds(listed) and _is_ours(listed) else []
            specs += [spec for label_file in label_files for spec in label_file.classes]
        if untouched:
            text = (
                f"Left out, since their labels are still the model's own: {short_list(untouched)}. "
                "Correct them or, if they are right, give `spino import` --accept-prefill."
            )
            if not by_stem:
                raise SpinoError(text)
            log.warning("%s", text)
        yield [frame for stem in sorted(by_stem) for frame in by_stem[stem]], specs


def _is_ours(listed: Path) -> bool:
    """Other tools have tables of that name too."""
    return b"kind" in listed.read_bytes()[:64].replace(b"\0", b"").lower()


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
            picture = None if annotation.embedded else next(filter(None, pictures), None)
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
    if missing and not found:
        raise SpinoError(
            f"{path} has labels but not their pictures ({short_list(missing)}): "
            "put them beside the labels, or give their folder with `spino import --images`."
        )
    if missing:
        log.warning("Left out, since their pictures are missing: %s.", ", ".join(missing))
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
