"""The stuff labels of the `indoor` model: its stored clicks, replayed through `spino label`.

    python benchmarks/indoor_labels.py PHOTOS OUTPUT

PHOTOS is a folder with COCO's photos. The labels are model-labelled: a model placed the clicks.
"""

import argparse
import csv
import shutil
from pathlib import Path

from spino_ros.labelling.clicks.actions import Accept, Click, Define
from spino_ros.labelling.clicks.labeller import Labeller
from spino_ros.system.files import require_empty

CLICKS = Path(__file__).parents[1] / "models" / "indoor" / "clicks.csv"
"""Rows of a photo, a class, and its clicks as x and y in thousandths of the photo."""
COLORS = {
    "floor": (128, 64, 128),
    "wall": (200, 180, 140),
    "ceiling": (70, 130, 180),
    "door": (230, 120, 40),
    "window": (100, 220, 230),
    "other": (110, 110, 110),
}


def replay(photos: Path, output: Path) -> None:
    rows = list(csv.DictReader(CLICKS.read_text().splitlines()))
    require_empty(output)
    (output / "images").mkdir(parents=True)
    for photo in {row["photo"] for row in rows}:
        shutil.copy(photos / f"{photo}.jpg", output / "images")
    labeller = Labeller(output)
    for name, color in COLORS.items():
        labeller.do(Define(name=name, color=color))
    labels = labeller.state.labels
    for row in rows:
        for place in row["clicks"].split():
            point = [int(thousandths) / 1000 for thousandths in place.split(":")]
            label = labels[labels.index(row["class"])].id
            labeller.do(Click(frame=row["photo"], label=label, points=[point]))
    for name in labeller.frames.paths:
        labeller.do(Accept(frame=name))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("output", type=Path)
    replay(**vars(parser.parse_args()))
