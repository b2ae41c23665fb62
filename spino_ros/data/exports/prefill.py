"""A model's predictions as shapes to correct, for every tool at once."""

from collections.abc import Sequence
from pathlib import Path

from spino_ros.core.frame import Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.data.classes import CLASS_LIST, hints_of, write_classes
from spino_ros.data.exports import cvat, label_studio, labelme
from spino_ros.data.exports.folder import RECORD
from spino_ros.data.files import digest, write_file


def write_prefill(folder: Path, samples: Sequence[Sample], labels: LabelSpace) -> None:
    """The pictures are `images/NAME.png`."""
    files: dict[str, bytes | str] = {
        **{f"images/{s.frame.name}.json": labelme.prefill(s, labels) for s in samples},
        "cvat.xml": cvat.prefill(samples, labels),
        "cvat_labels.json": cvat.label_list(labels),
        "label_studio.json": label_studio.prefill(samples, labels),
        "label_studio.xml": label_studio.interface(labels),
    }
    for name, content in files.items():
        write_file(folder / name, content)
    write_classes(folder / "images" / CLASS_LIST, hints_of(labels))
    for place in (folder, folder / "images"):  # either may be copied elsewhere alone
        write_file(place / RECORD, " ".join(digest(folder / name) for name in files))


def is_uncorrected(file: Path) -> bool:
    records = (parent / RECORD for parent in file.absolute().parents[:2])
    return any(r.is_file() and digest(file) in r.read_text().split() for r in records)
