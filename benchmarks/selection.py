"""How good and how fast `spino select` is, and how easy its pre-fills are to edit.

python benchmarks/selection.py quality DATA/kitti   # needs pool/ and val/
python benchmarks/selection.py probe DATA/kitti [TOKENS...]   # likewise, and far quicker
python benchmarks/selection.py speed DATA/kitti/drive
python benchmarks/selection.py prefill DATA/field/val [MODEL]
"""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import jaccard_score

from spino_ros.core.frame import Sample
from spino_ros.core.labels import VOID
from spino_ros.core.resize import resize_map, token_grid
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.images import write_image
from spino_ros.data.sampling import sample_sharpest
from spino_ros.data.sources import Source
from spino_ros.labelling.importing.importer import import_labels
from spino_ros.labelling.prefill import write_prefill
from spino_ros.labelling.selection.coverage import greedy_coreset
from spino_ros.labelling.selection.select import CANDIDATES, TOKENS, encoder, select
from spino_ros.recipe import Recipe
from spino_ros.runtime.segmenter import Segmenter
from spino_ros.system.process import reuse_memory

DRAWS, RANDOM_DRAWS, FRAMES = 3, 20, 10


def quality(data: Path, work: Path) -> None:
    """Shortened generators on chosen frames and on random ones."""
    from spino_ros.data.datasets.subset import write_subset
    from spino_ros.evaluation.evaluate import evaluate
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


def probe(data: Path, work: Path) -> None:
    """The mIoU over patches of a linear classifier, from chosen frames and from random ones."""
    pool, architecture = Dataset(data / "pool"), Recipe().generator.architecture
    encode, count = encoder(architecture, TOKENS), len(pool.labels.classes)

    def labelled(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        grid = token_grid(sample.frame.size, TOKENS)
        return encode(sample.frame), resize_map(sample.panoptic.semantic(), grid).ravel()

    def joined(frames: Iterable[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
        patches, labels = map(np.concatenate, zip(*frames, strict=True))
        return patches[labels != VOID], labels[labels != VOID]

    frames = {sample.frame.name: labelled(sample) for sample in pool}
    val, truth = joined(map(labelled, Dataset(data / "val")))

    def report(side: str, draws: Iterable[Iterable[str]]) -> None:
        scores = []
        for names in draws:
            patches, labels = joined(frames[name] for name in names)
            weights = np.bincount(labels, minlength=count)[labels] ** -0.5
            fitted = RidgeClassifier(0.1).fit(patches, labels, weights / weights.mean())
            scores.append(100 * jaccard_score(truth, fitted.predict(val), average="macro"))
        print(f"{side}: mIoU {np.mean(scores):.1f}, deviation {np.std(scores):.1f}", flush=True)

    draw = partial(np.random.default_rng(0).choice, pool.names, FRAMES, replace=False)
    report("Random", (draw() for _ in range(RANDOM_DRAWS)))
    clear = sample_sharpest((sample.frame for sample in pool), CANDIDATES)
    for tokens in (TOKENS, *map(int, sys.argv[3:])):
        other = encoder(architecture, tokens)
        candidates = [
            frames[name][0] if tokens == TOKENS else other(pool[pool.names.index(name)].frame)
            for name in clear
        ]
        picks = (greedy_coreset(candidates, FRAMES, seed=seed) for seed in range(DRAWS))
        report(f"Chosen at {tokens} tokens", ([clear[i] for i in some] for some in picks))


def speed(footage: Path, work: Path) -> None:
    """The command, on folders of JPEGs that all differ: the footage, shifted and flipped."""
    pictures = [frame.rgb for frame in Source([footage])]
    (frames := work / "frames").mkdir()
    for start, count in ((0, 40), (40, 1000), (1000, 10_000)):
        for number in range(start, count):
            lap, index = divmod(number, len(pictures))
            shifted = np.roll(pictures[index], 9 * lap, 1)[:, :: (-1) ** lap, ::-1]
            cv2.imwrite(str(frames / f"{number}.jpg"), shifted)
        command = [sys.executable, "-m", "spino_ros", "select", frames, "-o", work / str(count)]
        began = time.monotonic()
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        assert status == 0
        print(f"{count} frames: {time.monotonic() - began:.0f} s, {usage.ru_maxrss / 1e6:.2f} GB")


def prefill(data: Path, work: Path) -> None:
    """Polygons of a model's predictions, or else of the true labels, imported again."""
    dataset, found = Dataset(data), {}
    segmenter = Segmenter.load(sys.argv[3]) if sys.argv[3:] else None
    labels = segmenter.labels if segmenter else dataset.labels
    for sample in dataset:
        write_image(work / "round/images" / f"{sample.frame.name}.png", sample.frame.rgb)
        found[sample.frame.name] = segmenter(sample.frame.rgb) if segmenter else sample.panoptic
    write_prefill(work / "round", found, labels)
    import_labels([work / "round/images"], work / "back", previews=False, accept_prefill=True)
    back, corners, overlaps = Dataset(work / "back"), [], defaultdict(list)
    number_of = {name: number for number, name in enumerate(back.labels.names)}
    for sample in back:
        shapes = json.loads((work / f"round/images/{sample.frame.name}.json").read_text())["shapes"]
        corners.append([len(shape["points"]) for shape in shapes])
        before, after = found[sample.frame.name].semantic(), sample.panoptic.semantic()
        for label in {segment.label for segment in found[sample.frame.name].segments}:
            one, other = before == label, after == number_of.get(labels[label].name, -1)
            overlaps[labels[label].name].append((one & other).sum() / (one | other).sum())
    for unit, counts in (("frame", [*map(sum, corners)]), ("shape", np.concatenate(corners))):
        print(f"Corners a {unit}: {np.mean(counts):.0f}, and at most {max(counts)}")
    for name, shares in overlaps.items():
        print(f"IoU of {name} in a frame: {np.mean(shares):.3f}, and at least {min(shares):.3f}")


if __name__ == "__main__":
    reuse_memory()
    with TemporaryDirectory() as scratch:
        run = {"quality": quality, "probe": probe, "speed": speed, "prefill": prefill}[sys.argv[1]]
        run(Path(sys.argv[2]), Path(scratch))
