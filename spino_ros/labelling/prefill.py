"""A model's predictions as shapes to correct, for every tool at once."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from spino_ros.core.frame import Frame, Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic
from spino_ros.data.images import read_image
from spino_ros.labelling.class_list import CLASS_LIST, specs_of, write_classes
from spino_ros.labelling.formats import cvat, label_studio, labelme
from spino_ros.labelling.outlines import without_specks
from spino_ros.system.files import digest, write_file

RECORD = "prefilled.txt"
"""The digests of the files as they were written, which tell them from corrected ones."""


def write_prefill(folder: Path, found: Mapping[str, Panoptic], labels: LabelSpace) -> None:
    """For the pictures `images/NAME.png`."""

    cleaned = {name: without_specks(panoptic) for name, panoptic in found.items()}

    def samples() -> Iterator[Sample]:
        for name, panoptic in cleaned.items():
            yield Sample(Frame(read_image(folder / "images" / f"{name}.png"), name), panoptic)

    files: dict[str, bytes | str] = {
        **{f"images/{s.frame.name}.json": labelme.prefill(s, labels) for s in samples()},
        "cvat.xml": cvat.prefill(samples(), labels),
        "cvat_labels.json": cvat.label_list(labels),
        "label_studio.json": label_studio.prefill(samples(), labels),
        "label_studio.xml": label_studio.interface(labels),
    }
    for name, content in files.items():
        write_file(folder / name, content)
    write_classes(folder / "images" / CLASS_LIST, specs_of(labels))
    for place in (folder, folder / "images"):  # either may be copied elsewhere alone
        write_file(place / RECORD, " ".join(digest(folder / name) for name in files))


def is_unchanged_prefill(file: Path) -> bool:
    names = RECORD, ".prefilled"  # the second is from release 0.1.0
    records = (parent / name for parent in file.absolute().parents[:2] for name in names)
    return any(r.is_file() and digest(file) in r.read_text().split() for r in records)
