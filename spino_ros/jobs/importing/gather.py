"""Finding the labelled frames in exports: each sheet of shapes with its picture."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath

import numpy as np

from spino_ros.core.errors import SpinoError, some
from spino_ros.core.frame import Frame
from spino_ros.data.classes import CLASS_LIST, Hint, read_classes
from spino_ros.data.exports.detect import blaming, read_exports
from spino_ros.data.exports.folder import Folder, opened
from spino_ros.data.exports.prefill import is_uncorrected
from spino_ros.data.exports.shapes import Drawing, Export, Sheet, flatten
from spino_ros.data.images import decode_picture, read_image
from spino_ros.jobs.spread import is_same, thumbnail

log = logging.getLogger(__name__)

TOOLS = "COCO, labelme, CVAT, Label Studio or Cityscapes"


@dataclass(frozen=True, eq=False)
class Labelled:
    export: Export
    sheet: Sheet
    picture: Path | None
    """None where the sheet holds it."""

    @property
    def stem(self) -> str:
        return (self.picture or PureWindowsPath(self.sheet.image)).stem.lstrip(".") or "frame"

    @property
    def place(self) -> str:
        return f"{self.sheet.image} in {self.export.file}"

    def frame(self) -> Frame:
        if self.picture:
            return Frame(read_image(self.picture), self.stem, path=self.picture)
        return Frame(decode_picture(self.sheet.embedded or b"", self.place), self.stem)

    @cached_property
    def look(self) -> np.ndarray:
        """Tells whether two frames of one name are one, though a tool has compressed it anew."""
        return thumbnail(self.frame(), 32)[..., 0]

    @property
    def prefilled(self) -> bool:
        """Whether its labels are a model's guess, which nobody has corrected."""
        return self.sheet.prefilled or is_uncorrected(self.export.file)

    @cached_property
    def blank(self) -> bool:
        return not self.draw()[1].ids.any()

    def draw(self) -> tuple[Frame, Drawing]:
        frame = self.frame()
        if (size := self.sheet.size or frame.size) != frame.size:
            turned = size == frame.size[::-1]
            raise SpinoError(
                f"The labels of {self.place} are for {size[1]}x{size[0]}, but the picture is "
                f"{frame.size[1]}x{frame.size[0]}{' when upright' * turned}: "
                f"label it {'upright' if turned else 'at its own size'}."
            )
        with blaming(self.export.file):
            return frame, flatten(self.sheet.shapes(size), size)


@contextmanager
def gather(
    paths: Sequence[Path], images: Path | None, output: Path, accept_prefill: bool
) -> Iterator[tuple[list[Labelled], list[Hint]]]:
    """The frames, and what the exports say of their classes. A later round replaces a frame."""
    with ExitStack() as stack:
        elsewhere = [stack.enter_context(opened(images))[0]] if images else []
        by_stem: dict[str, list[Labelled]] = defaultdict(list)
        hints: list[Hint] = []
        untouched: list[str] = []
        for path in paths:
            folder, files = stack.enter_context(opened(path.expanduser()))
            # An earlier run's output may lie among the labels.
            files = [file for file in files if not file.resolve().is_relative_to(output.resolve())]
            exports = _corrected(read_exports(folder, files))
            if not exports:
                raise SpinoError(f"{path} holds no labels of {TOOLS}: give one export, or its zip.")
            for frame in _with_pictures(path, exports, [folder, *elsewhere]):
                if frame.prefilled and not accept_prefill:
                    untouched.append(frame.stem)
                else:
                    _add(frame, by_stem[frame.stem], exports)
            for home in (folder, *elsewhere):
                for listed in (home.root / CLASS_LIST, home.root / "images" / CLASS_LIST):
                    hints += read_classes(listed) if home.holds(listed) and _is_ours(listed) else []
            hints += [hint for export in exports for hint in export.classes]
        if untouched:
            text = (
                f"Left out, since their labels are still the model's own: {some(untouched)}. "
                "Correct them or, if they are right, give `spino import` --accept-prefill."
            )
            if not by_stem:
                raise SpinoError(text)
            log.warning("%s", text)
        yield [frame for stem in sorted(by_stem) for frame in by_stem[stem]], hints


def _is_ours(listed: Path) -> bool:
    """Other tools have tables of that name too."""
    return b"kind" in listed.read_bytes()[:64].replace(b"\0", b"").lower()


def _corrected(exports: list[Export]) -> list[Export]:
    """`select` pre-fills for every tool. Only the one that the user has worked in counts."""
    untouched = {export for export in exports if is_uncorrected(export.file)}
    tools = {export.tool for export in exports if export not in untouched}
    if "labelme" in tools or (not tools and len(exports) > 1):  # which has a file for each frame
        kept = [export for export in exports if export not in untouched or export.tool == "labelme"]
    else:
        kept = [export for export in exports if export not in untouched] or exports
    return kept


def _with_pictures(path: Path, exports: list[Export], folders: list[Folder]) -> list[Labelled]:
    masks = {mask for export in exports for sheet in export.sheets for mask in sheet.masks}
    found, missing = [], []
    for export in exports:
        claims = defaultdict(list)
        for sheet in export.sheets:
            pictures = (folder.find_image(sheet.image, export.file, masks) for folder in folders)
            claims[None if sheet.embedded else next(filter(None, pictures), None)].append(sheet)
        for picture, sheets in claims.items():
            for sheet in sheets:
                # left/1.png does not stand in for right/1.png.
                home = PureWindowsPath(sheet.image).parent.name.casefold()
                if sheet.embedded or (
                    picture and (len(sheets) == 1 or home == picture.parent.name.casefold())
                ):
                    found.append(Labelled(export, sheet, picture))
                else:
                    missing.append(sheet.image.rpartition("/")[2] if not picture else sheet.image)
    if missing and not found:
        raise SpinoError(
            f"{path} has labels but not their pictures ({some(missing)}): "
            "put them beside the labels, or give their folder with `spino import --images`."
        )
    if missing:
        log.warning("Left out, since their pictures are missing: %s.", ", ".join(missing))
    return found


def _add(frame: Labelled, namesakes: list[Labelled], this_round: list[Export]) -> None:
    for other in list(namesakes):
        if other.export is frame.export or not is_same(other.look, frame.look):
            continue
        if frame.blank:  # exports list unlabelled frames too
            return
        if other.blank:
            namesakes.remove(other)
        elif other.export not in this_round:
            if frame.prefilled:
                return
            log.info("%s replaces the earlier labels of %s.", frame.export.file, frame.stem)
            namesakes.remove(other)
        elif frame.export.tool != other.export.tool or frame.picture == other.picture:
            raise SpinoError(
                f"{other.export.file} and {frame.export.file} both label {frame.stem}: "
                "give only the one that counts."
            )
    namesakes.append(frame)
