"""Formats that we know by sight and do not read, and what to export in their place."""

import re
from collections.abc import Iterable
from pathlib import Path

from spino_ros.core.errors import SpinoError

POLYGONS = "draw polygons or masks, and export them as COCO"
SIGNS = [  # a file's name, the start of its text, the format, and the remedy
    (r"\.json", r'"geometryType"|"classTitle"', "Supervisely's format", "export as COCO"),
    (r"\.json", r"darwin-json|darwin\.v7labs", "V7's Darwin JSON", "export as COCO"),
    (r"\.(nd)?json", r'"data_row"|"DataRow ID"', "Labelbox's format", "convert it to COCO"),
    (r"\.json", r'"dm_format_version"|"label_id"', "Datumaro's format", "export as COCO"),
    (r"\.json", r'"vid_list"', "a project of VIA 3", "use VIA 2, or convert it to COCO"),
    (r"\.json", r'"poly2d"', "Scalabel's or BDD's format", "give its masks, or convert it to COCO"),
    (r"\.json", r'"asset".*"regions"', "VoTT's format", "convert it to COCO"),
    (r"\.json", r'"imgHeight"', "Cityscapes' polygons", "give the *_instanceIds.png too"),
    (r"\.json", r'"coordinates".*"width"', "CreateML's boxes", POLYGONS),
    (r"^task\.json", r'"jobs"|"subset"', "a backup of CVAT", "export as CVAT for images"),
    (r"\.xml", r"<polygon>\s*<|<pt>", "LabelMe's XML", "export as COCO, or as CVAT for images"),
    (r"\.xml", r"<bndbox>", "VOC's boxes", POLYGONS),
    (r"\.csv", r"xmin.+ymin", "a table of boxes", POLYGONS),
    (r"\.csv", r"annotation_id", "Label Studio's CSV", "export as JSON"),
    (r"\.manifest", r"source-ref", "SageMaker's manifest", "give its masks beside the pictures"),
    (r"\.(tf)?record", "", "TFRecord", "export as COCO"),
    (r"\.np[yz]", "", "NumPy arrays", "export as PNG masks or, from Label Studio, as JSON"),
    (r"\.mat", "", "MATLAB arrays", "export as PNG masks"),
    (r"\.(tar|tgz|gz|7z|rar)", "", "an archive that is no zip", "unpack it"),
]
SUFFIXES = {".ndjson", ".manifest", ".tfrecord", ".record", ".npy", ".npz", ".mat"}
SUFFIXES |= {".tar", ".tgz", ".gz", ".7z", ".rar"}
START = 1 << 16  # bytes


def refuse_known(files: Iterable[Path]) -> None:
    for file in files:
        for ending, sign, name, remedy in SIGNS:
            if re.search(f"{ending}$", file.name, re.IGNORECASE):
                with file.open("rb") as stream:
                    start = stream.read(START).replace(b"\0", b"")
                if re.search(sign.encode(), start, re.DOTALL):
                    raise SpinoError(f"{file} is {name}, which cannot be imported: {remedy}.")
