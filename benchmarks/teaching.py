"""The figures of `spino teach`.

python benchmarks/teaching.py folds DATA/kitti    # or DATA/nyu: the IPE paper's protocol
python benchmarks/teaching.py street DATA         # street, taught five of NYU's classes
"""

import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from sklearn.linear_model import RidgeClassifier
from torch import Tensor
from torch.nn import functional as F

from spino_ros import Segmenter
from spino_ros.core.frame import Sample
from spino_ros.core.labels import VOID, LabelSpace
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.datasets.writer import DatasetWriter
from spino_ros.data.sources import Source
from spino_ros.evaluation.evaluate import evaluate
from spino_ros.nets.device import placement
from spino_ros.nets.fewshot import UPSAMPLING, Decoder, match_summaries
from spino_ros.nets.weights import load_network
from spino_ros.recipe import Recipe
from spino_ros.runtime.first_use import ensure_exported
from spino_ros.runtime.model import Model
from spino_ros.system.process import reuse_memory
from spino_ros.teaching.episodes import episode_views, episodes
from spino_ros.teaching.summary import build_negative_bank, summarise
from spino_ros.teaching.view_features import ViewFeatures, view_features
from spino_ros.training.optimization.loop import run_task
from spino_ros.training.train import decoder_task

FOLDS, SEEDS, POOL_FRAMES, VIEWS = 3, 3, 40, 3
MIN_SHARE = 0.002  # of a frame that is an example of a class
INDOORS = "bed", "chair", "sofa", "table", "picture"


def folds(data: Path, work: Path) -> None:
    """Of `street`, only the frozen backbone and the token budget count here."""
    model, plan, rng = Model.open("street"), Recipe().decoder, np.random.default_rng(0)
    student, shots = load_network(model.card, model.weights), Dataset(data / "shots")
    student.freeze(*placement())
    size, pool = model.card.input_size(shots[0].frame.size), Dataset(data / "pool")
    blank = Panoptic(np.zeros((1, 1), np.int32), (), size)
    recording = [Sample(frame, blank) for frame in Source([data / "unlabelled"])]
    real, pseudo = episode_views(student, shots, recording, size, plan.frames, rng)
    chosen = rng.permutation(len(pool))[:POOL_FRAMES].tolist()
    supports = [view_features(student, pool[index], size, VIEWS, rng) for index in chosen]
    queries = [view_features(student, sample, size, 1, rng) for sample in Dataset(data / "val")]

    scores = defaultdict(list)
    for fold in range(FOLDS):
        novel = torch.arange(fold, len(shots.labels), FOLDS)
        base = [[without(novel, view) for view in views] for views in real]
        groups = with_base_learner(len(shots.labels), base, pseudo, supports, queries)
        asked = [views[0] for views in groups[3]]
        for seed in range(SEEDS):
            rng = np.random.default_rng([fold, seed])
            decoders = trained_decoders(student, *groups[:2], work / f"{fold}-{seed}", rng)
            for label in novel.tolist():
                holders = [v for v in groups[2] if v[0].coverage(label).mean() > MIN_SHARE]
                showing = [view for view in asked if (view.labels == label).any()]
                for count in (1, 5) if holders and showing else ():
                    frames = [holders[i] for i in rng.permutation(len(holders))[:count]]
                    for name, found in answers(decoders, frames, showing, label, rng).items():
                        scores[count, name].append(overlaps(found, showing, label))
    for (count, name), rows in sorted(scores.items()):
        inside, outside = 100 * np.mean(rows, 0)
        print(f"{count} shots, {name:28} mIoU {inside:.1f}, FB-IoU {(inside + outside) / 2:.1f}")


def without(novel: Tensor, view: ViewFeatures) -> ViewFeatures:
    return view._replace(labels=view.labels.masked_fill(torch.isin(view.labels, novel), VOID))


def with_base_learner(
    classes: int, *groups: Sequence[Sequence[ViewFeatures]]
) -> list[list[list[ViewFeatures]]]:
    """A linear probe on the first group's labels stands in for a student of the base classes."""

    def directions(view: ViewFeatures) -> Tensor:
        return F.normalize(view.features.float().flatten(1).T)

    labelled = [views[0] for views in groups[0]]
    labels = torch.cat([view.labels[2::UPSAMPLING, 2::UPSAMPLING].flatten() for view in labelled])
    tokens = torch.cat([directions(view) for view in labelled])
    probe = RidgeClassifier().fit(tokens[labels != VOID].numpy(), labels[labels != VOID].numpy())

    def known(view: ViewFeatures) -> ViewFeatures:
        logits = np.full((classes, view.features[0].numel()), -1e4, np.float32)
        logits[probe.classes_] = 4 * probe.decision_function(directions(view).numpy()).T
        return view._replace(logits=torch.tensor(logits).reshape(-1, *view.features.shape[1:]))

    return [[list(map(known, views)) for views in group] for group in groups]


def trained_decoders(student, real, pseudo, work: Path, rng) -> dict[str, Decoder]:
    plan, untrained = Recipe().decoder, Decoder(student.backbone.width)
    untrained.negative_bank.copy_(build_negative_bank([*chain(*real, *pseudo)], rng))
    drawn, decoders = episodes(real, pseudo, plan.episodes, rng), {"classifier alone": untrained}
    for share in (0, 0.3, 0.8):
        torch.manual_seed(rng.integers(1000))
        decoders[f"decoder, {share:.0%} pseudo"] = decoder = Decoder(student.backbone.width)
        task = decoder_task(decoder, drawn, replace(plan, pseudo_share=share))
        run_task(student, task, work / str(share), 0)
    return decoders


@torch.no_grad()
def answers(decoders, frames, queries: list[ViewFeatures], label: int, rng) -> dict[str, Tensor]:
    summary = summarise(frames, label, decoders["classifier alone"].negative_bank.cpu(), rng)[None]
    cues = torch.cat([match_summaries(query.tokens(), summary) for query in queries])
    found = {name: decoder.cpu()(cues) > 0 for name, decoder in decoders.items()}

    patches = F.normalize(torch.cat([views[0].features.flatten(1).T for views in frames]).float())
    coverage = torch.cat([views[0].coverage(label).flatten() for views in frames])
    nearest = [(patches @ query.features.float().flatten(1)).argmax(0) for query in queries]
    matched = coverage[torch.stack(nearest)].reshape(len(queries), 1, *cues.shape[2:])
    return found | {
        "nearest patch": F.interpolate(matched, None, UPSAMPLING, "bilinear")[:, 0] > 0.5
    }


def overlaps(found: Tensor, queries: list[ViewFeatures], label: int) -> list[float]:
    """The IoU of the class, and of all else."""
    labels = torch.stack([query.labels for query in queries])
    found, truth = found[labels != VOID], labels[labels != VOID] == label
    return [float((a & b).sum() / (a | b).sum()) for a, b in ((found, truth), (~found, ~truth))]


def street(data: Path, work: Path) -> None:
    """From the first five frames of `pool` that each class fills a fiftieth of."""
    pool = Dataset(data / "nyu/pool")
    labels, maps = list(map(pool.labels.index, INDOORS)), map(pool.panoptic, range(len(pool)))
    shares = np.array([[np.mean(found.semantic() == n) for n in labels] for found in maps])
    writer = DatasetWriter(work / "drawn", LabelSpace(tuple(pool.labels[n] for n in labels)))
    for index in np.unique([np.flatnonzero(column > 0.02)[:5] for column in shares.T]).tolist():
        table, sample = np.zeros(256, np.int32), pool[index]
        table[labels] = np.arange(1, len(labels) + 1)
        segments = tuple(map(Segment, range(len(labels))))
        drawn = Panoptic(table[sample.panoptic.semantic()], segments, sample.frame.size)
        writer.add(Sample(sample.frame, drawn))
    writer.finish()

    ensure_exported(Model.open("street"))  # a robot that is running has its graph
    start, command = time.monotonic(), [sys.executable, "-m", "spino_ros", "teach", "street"]
    subprocess.run([*command, work / "drawn", "-o", work / "taught"], check=True)
    print(f"teach took {time.monotonic() - start:.0f} s")
    scores = evaluate(work / "taught", data / "nyu/val")["classes"]
    found = {name: round(scores[name]["mIoU"], 1) for name in INDOORS}
    print(f"IoU {found}, mean {np.mean(list(found.values())):.1f}")
    for model in ("street", work / "taught"):
        print(f"PQ on kitti/val: {evaluate(model, data / 'kitti/val')['PQ']:.2f}")

    segmenters, seconds = [Segmenter.load(m) for m in ("street", work / "taught")], []
    for index in range(30):
        seconds.append([])
        for segmenter in segmenters:
            rgb, start = pool[index].frame.rgb, time.perf_counter()
            segmenter(rgb)
            seconds[-1].append(time.perf_counter() - start)
    before, after = 1000 * np.median(seconds, 0)
    print(f"A frame takes {before:.0f} ms, and {after:.0f} ms with the five")


if __name__ == "__main__":
    reuse_memory()
    with TemporaryDirectory() as scratch:
        {"folds": folds, "street": street}[sys.argv[1]](Path(sys.argv[2]), Path(scratch))
