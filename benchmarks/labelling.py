"""How good the labels are that a simulated user makes with `spino label`, and how soon.

    python benchmarks/labelling.py DATASET --clicks 30 --json

The user goes round the frames, one click at a time, and accepts them all at the end.
"""

import argparse
import json
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from simulated_user import SimulatedUser

from spino_ros.cli.tables import print_scores
from spino_ros.data.datasets.background import has_background
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.evaluation.evaluate import evaluate
from spino_ros.labelling.clicks.actions import Accept, Define
from spino_ros.labelling.clicks.labeller import Labeller
from spino_ros.system.files import require_empty
from spino_ros.system.process import reuse_memory


def label(truth: Dataset, folder: Path, clicks: int, favour: float) -> dict[str, Any]:
    """Leaves the labels in `folder`, and gives their scores."""
    require_empty(folder)
    (folder / "images").mkdir(parents=True)
    labels = {}
    for sample in truth:
        labels[Path(shutil.copy(sample.frame.path, folder / "images")).stem] = sample.panoptic
    labeller = Labeller(folder)
    for category in truth.labels.classes:
        labeller.do(Define(name=category.name, is_thing=category.is_thing, color=category.color))
    for name in labels:
        labeller.frames.prepare(name, any(truth.labels.things))

    user = SimulatedUser(labeller, has_background(truth), favour)
    left, times = dict.fromkeys(labels, clicks), {False: [], True: []}
    for _ in range(clicks):
        for name, true in labels.items():
            if left[name] and (click := user.next_click(name, true)):
                click = click.model_copy(update={"points": click.points[: left[name]]})
                left[name] -= len(click.points)
                start = time.process_time()
                labeller.do(click)
                labeller.view(name)
                times[labeller.state.is_thing(click.label)].append(time.process_time() - start)
    for name in labels:
        labeller.do(Accept(frame=name))
    labeller.journal.close()
    kinds = {"thing" if thing else "stuff": taken for thing, taken in times.items() if taken}
    medians = {kind: 1000 * float(np.median(taken)) for kind, taken in kinds.items()}
    return evaluate(str(folder), truth.folder) | {"click_cpu_ms": medians}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--clicks", type=int, default=30, help="for each frame")
    parser.add_argument("--favour", type=float, default=0.5, help="for classes with few clicks")
    parser.add_argument("--output", "-o", type=Path, help="a new folder that keeps the labels")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    reuse_memory()
    with TemporaryDirectory() as scratch:
        output = given.output or Path(scratch)
        scores = label(Dataset(given.dataset), output, given.clicks, given.favour)
    if given.json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores(scores)
        print("Processor time for a click, in ms:", scores["click_cpu_ms"])
