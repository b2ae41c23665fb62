"""`spino select`: the frames most worth labelling, ready for a labelling tool."""

import logging
from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from spino_ros.core.card import Architecture
from spino_ros.core.drawing import colorize, contact_sheet, overlay
from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Frame
from spino_ros.core.resize import resize_image, token_grid
from spino_ros.data.images import write_image
from spino_ros.data.sampling import sample_sharpest
from spino_ros.data.sources import Origin, Source, as_source
from spino_ros.labelling.class_list import as_text, write_rows
from spino_ros.labelling.importing.importer import open_labels
from spino_ros.labelling.prefill import write_prefill
from spino_ros.labelling.selection.coverage import greedy_coreset
from spino_ros.recipe import Recipe
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.system import hardware
from spino_ros.system.files import require_empty
from spino_ros.system.progress import progress

log = logging.getLogger(__name__)

CANDIDATES, TILE = 400, 640 * 480  # frames; and the pixels of one on the contact sheet
TOKENS = 500  # on KITTI, three times as many choose no better
ORIGINS, ORIGIN_TITLES = "frames.csv", ("frame", *Origin._fields)
SURE_NEED = 0.1  # the weight of a patch that the model is sure of, where the least sure has 1.1


def select(
    sources: Source | Sequence[Path],
    output: Path,
    count: int = 10,
    model: str | Path | None = None,
    labels: Sequence[Path] = (),
    recipe: Recipe | None = None,
) -> list[str]:
    """Writes `count` frames to `output`, and gives their names, the most useful first.

    They add to what the `labels` so far show, and are those that `model` is unsure of.
    """
    recipe, source = recipe or Recipe(), as_source(sources)
    require_empty(output)
    segmenter = Segmenter.load(model) if model else None
    rounds = [open_labels(path, segmenter.labels if segmenter else None) for path in labels]
    frames = progress(source, "Reading the frames", source.count())
    done = (sample.frame for dataset in rounds for sample in dataset)
    if not (names := sample_sharpest(frames, max(CANDIDATES, count), done)):
        raise SpinoError("The source has no frame that is not labelled yet: give more frames.")
    if len(names) < count:
        log.warning("Only %d frames are clear and differ from each other.", len(names))

    tokens = min(TOKENS, recipe.generator.tokens)
    encode = encoder(recipe.generator.architecture, tokens)
    candidates, needs = [], []
    for frame in progress(source.frames(set(names)), "Comparing the frames", len(names)):
        candidates.append(encode(frame).astype(np.float16))
        if segmenter:
            grid = token_grid(frame.size, tokens)
            confidence = resize_image(segmenter(frame.rgb).confidence(), grid)
            needs.append(SURE_NEED + 1 - confidence.ravel() / 255)
    known = (encode(sample.frame) for dataset in rounds for sample in dataset)
    chosen = [
        names[index] for index in greedy_coreset(candidates, count, known, needs, recipe.seed)
    ]
    _write(output, source.with_origins(chosen), chosen, segmenter)
    return chosen


def encoder(architecture: Architecture, tokens: int) -> Callable[[Frame], np.ndarray]:
    """From a frame to its (patches, d), each of unit length."""
    if hardware.devices()[0] == "cpu" and find_spec("openvino"):
        from spino_ros.labelling.selection.cpu_encoder import cpu_encoder

        run = cpu_encoder(architecture)
    else:
        from spino_ros.labelling.selection.patch_encoder import PatchEncoder

        run = PatchEncoder(architecture).on_torch()

    def encode(frame: Frame) -> np.ndarray:
        rows, columns = (side * architecture.cell for side in token_grid(frame.size, tokens))
        return run(resize_image(frame.rgb, (rows, columns))[None])

    return encode


def _write(
    output: Path,
    frames: Iterable[tuple[Frame, Origin]],
    order: list[str],
    segmenter: Segmenter | None,
) -> None:
    """As PNG, which every tool shows the same way up. One whole frame is in memory at a time."""
    tiles, found, rows = {}, {}, {}
    for frame, (file, topic, number, seconds, nanoseconds) in frames:
        time = None if seconds is None else f"{seconds:.3f}"
        name = f"{frame.name}.png"
        rows[frame.name] = as_text(name), file.absolute(), topic, number, time, nanoseconds
        write_image(output / "images" / name, rgb := frame.rgb)
        if segmenter:
            found[frame.name] = segmenter(rgb)
            rgb = overlay(rgb, colorize(found[frame.name], segmenter.labels))
        tiles[frame.name] = Frame(resize_image(rgb, token_grid(frame.size, TILE)), frame.name)
    if segmenter:
        write_prefill(output, {name: found[name] for name in order}, segmenter.labels)
    write_rows(output / ORIGINS, [ORIGIN_TITLES, *(rows[name] for name in order)])
    write_image(output / "contact_sheet.jpg", contact_sheet([tiles[name] for name in order]))
