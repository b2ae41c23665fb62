"""Keeping the folder a dataset of the accepted frames, and of no others."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from spino_ros.core.errors import SpinoError
from spino_ros.core.frame import Sample
from spino_ros.data.datasets import coco
from spino_ros.data.datasets.dataset import INDEX
from spino_ros.data.datasets.writer import DatasetWriter
from spino_ros.labelling.clicks.frames import Frames
from spino_ros.labelling.clicks.journal import JOURNAL
from spino_ros.labelling.clicks.state import State
from spino_ros.system.documents import check_document, read_document
from spino_ros.system.files import atomic, digest, write_file

VERSIONS = "spino_ros_accepted"
"""The key in the index's `info` that has a digest of each frame's labels."""
REMEDY = "delete it, and `spino label` writes it again"


def require_no_other_labels(folder: Path) -> None:
    """Labels that were made elsewhere are never written over."""
    if (folder / INDEX).exists():
        ours = (folder / JOURNAL).exists() and VERSIONS in str(_index(folder).info)
    else:
        ours = (folder / JOURNAL).exists() or not (folder / "panoptic").exists()
    if not ours:
        raise SpinoError(f"{folder} holds labels already: copy its pictures to a new folder.")


def save_dataset(folder: Path, state: State, frames: Frames) -> None:
    """Writes only the frames that the index lacks, or has in another version."""
    names = [name for name in frames.paths if name in state.accepted]
    versions = {name: _version(state, name) for name in names}
    old = _index(folder) if (folder / INDEX).exists() else None
    stored = old.info[VERSIONS] if old else {}  # type: ignore[index]
    listed = zip(old.images, old.annotations, strict=True) if old else ()
    entries = dict(zip(stored, listed, strict=True))
    for name in names:
        if stored.get(name) != versions[name] or not (folder / f"panoptic/{name}.png").exists():
            entries[name] = _write_frame(folder, state, frames, name)
    if names:
        index = coco.Index(
            info={coco.FORMAT_KEY: coco.FORMAT, VERSIONS: versions},
            images=[entries[name][0].model_copy(update={"id": n}) for n, name in enumerate(names)],
            annotations=[
                entries[name][1].model_copy(update={"image_id": n}) for n, name in enumerate(names)
            ],
            categories=[
                coco.Category(id=c.id, name=c.name, isthing=int(c.is_thing), color=c.color)
                for c in state.classes.values()
            ],
        )
        write_file(folder / INDEX, json.dumps(index.model_dump()))
    else:
        (folder / INDEX).unlink(missing_ok=True)
    for name in stored.keys() - versions.keys():
        (folder / "panoptic" / entries[name][1].file_name).unlink(missing_ok=True)


def _index(folder: Path) -> coco.Index:
    document = read_document(folder / INDEX, REMEDY)
    return check_document(document, coco.Index, folder / INDEX, REMEDY)


def _version(state: State, name: str) -> str:
    labels = [state.current[region.label] for region in state.accepted[name]]
    return digest(state.accepted[name], labels, [*map(state.is_thing, labels)])


def _write_frame(
    folder: Path, state: State, frames: Frames, name: str
) -> tuple[coco.Image, coco.Annotation]:
    """By way of a dataset of its own, which leaves the user's picture as it is."""
    frame = frames.read(name)
    with TemporaryDirectory() as scratch:
        writer = DatasetWriter(Path(scratch), state.labels)
        writer.add(Sample(frame, state.accepted_labels(name, frame.size)))
        writer.finish()
        index = _index(writer.folder)
        picture = Path("images", index.images[0].file_name)
        for file in [picture] * (not (folder / picture).exists()) + [Path(f"panoptic/{name}.png")]:
            with atomic(folder / file) as draft:
                shutil.copyfile(writer.folder / file, draft)
    return index.images[0], index.annotations[0]
