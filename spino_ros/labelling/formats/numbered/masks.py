"""Pictures beside masks: VOC, Roboflow's PNG export, and folders that people made themselves."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from spino_ros.core.errors import SpinoError
from spino_ros.core.resize import Size
from spino_ros.data.images import is_depth_map, is_image, opened_picture
from spino_ros.labelling.class_list import IGNORE, ClassSpec, placeholder
from spino_ros.labelling.formats.folder import Folder, report_missing, require_size
from spino_ros.labelling.formats.numbered import mask_values, pairs, tables
from spino_ros.labelling.formats.numbered.mask_values import CLEAR, WHITE, distinct, read_values
from spino_ros.labelling.formats.numbered.pairs import Named
from spino_ros.labelling.formats.shapes import AnnotationFile, ImageAnnotation, Shape, cropped_masks

JPEG = ".jpg", ".jpeg"
NO_INSTANCES = "masks have classes but no instances, so a thing in them teaches its class alone"


def read(
    folder: Folder, files: Sequence[Path], elsewhere: Sequence[Folder]
) -> list[AnnotationFile]:
    by_picture, missing = defaultdict(list), []
    for mask, picture in _pairs(folder, files, elsewhere).items():
        if picture:
            by_picture[picture].append(mask)
        else:
            missing.append(mask.file.name)
    report_missing(folder.root, missing, bool(by_picture))
    found, by_table = tables.read_tables(files if by_picture else []), defaultdict(list)
    for picture, masks in by_picture.items():
        objects = _best([mask for mask in masks if _holds_objects(mask, masks)], picture)
        classes = _best([mask for mask in masks if not _holds_objects(mask, masks)], picture)
        by_table[tables.nearest(found, masks[0].file)].append((picture, classes, objects))
    return [_read(frames, table) for table, frames in by_table.items()]


def _pairs(
    folder: Folder, files: Sequence[Path], elsewhere: Sequence[Folder]
) -> dict[Named, Path | None]:
    """Masks are known by their folder, or else their name, or else by a JPEG of their name."""
    own = pairs.named(filter(is_image, files), folder.root)
    others = [n for f in elsewhere for n in pairs.named(filter(is_image, f.files), f.root)]
    given = bool(elsewhere or {*pairs.words_of(folder.root.resolve().name)} & pairs.MASK_WORDS)
    rules: list[Callable[[Named], bool]] = [
        lambda one: one.in_mask_folder,
        lambda one: one.has_mask_name,
        lambda one: one.file.suffix.lower() not in JPEG and not is_depth_map(one.file),
    ]
    unpaired: dict[Named, Path | None] = {}
    for is_mask in rules:
        masks = {one.file.resolve(): one for one in own if is_mask(one)}
        rest = {file: one for one in own + others if (file := one.file.resolve()) not in masks}
        paired = pairs.pair(masks.values(), rest.values())
        if any(paired.values()):
            return paired
        if not unpaired and (is_mask is rules[0] or given) and masks and _is_mask(min(masks)):
            unpaired = paired
    return unpaired


def _is_mask(file: Path) -> bool:
    with suppress(SpinoError):
        return read_values(file, by_index=True).size > 0
    return False


def _holds_objects(mask: Named, masks: list[Named]) -> bool:
    """By a word that the frame's other masks lack, since a whole dataset may be called so."""
    if len(masks) == 1:
        return bool({*mask.stem[-1:], *sum(mask.folders[-1:], ())} & pairs.INSTANCE_WORDS)
    return bool(mask.words - set.intersection(*(m.words for m in masks)) & pairs.INSTANCE_WORDS)


def _best(masks: list[Named], picture: Path) -> Path | None:
    """Datasets often hold their masks twice: as numbers, and in colours to look at."""

    def bands(file: Path) -> int:
        with opened_picture(file.read_bytes(), file) as opened:
            return len(opened.getbands()) + (opened.mode == "P") + 4 * (opened.format == "JPEG")

    files = [mask.file for mask in masks]
    if len(files) > 1:
        files.sort(key=bands)
        if bands(files[0]) == bands(files[1]):
            raise SpinoError(
                f"{files[0]} and {files[1]} both label {picture.name}: "
                "keep one mask for each picture, with a value for each class."
            )
    return next(iter(files), None)


def _read(
    frames: list[tuple[Path, Path | None, Path | None]], table: tables.Table | None
) -> AnnotationFile:
    """Each frame is a picture, its mask of classes and its mask of objects."""
    files = [classes for _, classes, _ in frames if classes]
    by_color = table and all(row.number is None and row.color for row in table.rows)
    by_index = not by_color and mask_values.share_a_palette(files)
    found = {value for file in files for value in distinct(read_values(file, by_index))}
    specs = mask_values.name_values(found, table)
    annotations = [
        ImageAnnotation(
            picture.name, None, partial(_shapes, classes, objects, specs, by_index), picture=picture
        )
        for picture, classes, objects in frames
    ]
    source = table.file if table else (frames[0][1] or frames[0][2] or Path())
    return AnnotationFile("masks", source, annotations, [*specs.values()])


def _shapes(
    classes: Path | None,
    objects: Path | None,
    specs: Mapping[int, ClassSpec],
    by_index: bool,
    size: Size,
) -> Iterator[Shape | str]:
    values, numbers = (
        require_size(read_values(file, indexed), size, file) if file else np.zeros(size, np.int64)
        for file, indexed in ((classes, by_index), (objects, True))
    )
    if not classes:
        specs = {1: ClassSpec(placeholder("1"))}
        border = [WHITE] * (len(distinct(numbers) - {0, CLEAR}) > 1)  # as VOC draws it
        values = np.where(np.isin(numbers, [0, CLEAR, *border]), CLEAR, 1)
    shown = [
        (specs[value], number, cropped)
        for both, cropped in cropped_masks(values | numbers << 32)
        for number, value in [divmod(both, 1 << 32)]
        if value != CLEAR
    ]
    if any(spec.into != IGNORE for spec, _, _ in shown):
        yield from [NO_INSTANCES] * (not objects)
        for spec, number, cropped in shown:
            yield Shape(spec.name, cropped, crowd=number in (0, CLEAR))
