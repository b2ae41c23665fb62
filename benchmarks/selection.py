"""How good and how fast `spino select` is.

python benchmarks/selection.py quality DATA/kitti   # needs pool/ and val/
python benchmarks/selection.py speed DATA/kitti/drive
"""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.sources import Source
from spino_ros.system.process import reuse_memory

DRAWS, FRAMES = 3, 10


def quality(data: Path, work: Path) -> None:
    """Shortened generators on chosen frames and on random ones."""
    from subsets import write_subset

    from spino_ros.evaluation.evaluate import evaluate
    from spino_ros.labelling.selection.select import select
    from spino_ros.recipe import Recipe
    from spino_ros.training.fit import fit_generator
    from spino_ros.training.plan import Plan

    pool, stage, scores = Dataset(data / "pool"), Recipe().generator, {}
    one_scale = replace(stage.architecture, scales=(1.0,))
    short = replace(stage, tokens=3000, architecture=one_scale, steps=300, views=200)
    for draw in range(DRAWS):
        recipe = Recipe(short, seed=draw)
        picks = {
            "chosen": select([data / "pool"], work / f"picks{draw}", FRAMES, recipe=recipe),
            "random": np.random.default_rng(draw).choice(pool.names, FRAMES, replace=False),
        }
        for side, names in picks.items():
            labels = write_subset(pool, names, work / f"{side}{draw}")
            found = evaluate(
                fit_generator(Plan(labels, recipe), work / f"{side}{draw}.g").folder, data / "val"
            )
            scores.setdefault(side, []).append((found["PQ"], found["mIoU"]))
            print(f"{side} {draw}: PQ {found['PQ']:.1f}, mIoU {found['mIoU']:.1f}", flush=True)
    for side, rows in scores.items():
        print("{}: PQ {:.1f}, mIoU {:.1f}".format(side, *np.mean(rows, 0)))


def speed(footage: Path, work: Path) -> None:
    """The command, on folders of JPEGs that all differ: the footage, shifted and flipped."""
    pictures = [frame.rgb for frame in Source([footage])]
    (frames := work / "frames").mkdir()
    for start, count in ((0, 1000), (1000, 10_000)):
        for number in range(start, count):
            lap, index = divmod(number, len(pictures))
            shifted = np.roll(pictures[index], 9 * lap, 1)[:, :: (-1) ** lap, ::-1]
            cv2.imwrite(str(frames / f"{number}.jpg"), shifted)
        command = [sys.executable, "-m", "spino_ros", "select", frames, "-o", work / str(count)]
        began = time.monotonic()
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        assert status == 0
        print(f"{count} frames: {time.monotonic() - began:.0f} s, {usage.ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    reuse_memory()
    with TemporaryDirectory() as scratch:
        {"quality": quality, "speed": speed}[sys.argv[1]](Path(sys.argv[2]), Path(scratch))
