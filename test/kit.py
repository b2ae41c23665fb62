"""A toy world that a tiny network learns in seconds, and ways to run the product on it."""

import os
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np

from spino_ros.core.frame import Frame, Sample
from spino_ros.core.labels import Category, LabelSpace
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.data.datasets.writer import DatasetWriter

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"

SKY, GRASS, BALL, BOX = range(4)
LABELS = LabelSpace(
    (
        Category("sky", False, (120, 170, 240), 1),
        Category("grass", False, (50, 150, 60), 2),
        Category("ball", True, (220, 40, 40), 5),
        Category("box", True, (230, 220, 60), 9),
    )
)
CONE = Category("cone", True, (255, 0, 255), 1)


def scene(seed, size=(120, 160), things=None):
    """Sky over grass, with `things` as (label, x, y, radius), or three drawn at random."""
    rng, (height, width) = np.random.default_rng(seed), size
    if things is None:
        radius = min(size) * rng.uniform(0.09, 0.14, 3)
        xs, ys = width * np.array([0.2, 0.5, 0.8]), height * rng.uniform(0.2, 0.8, 3)
        things = zip(rng.permutation([BALL, BOX, BALL]), xs, ys, radius, strict=True)
    ids, segments = np.ones(size, np.int32), [Segment(SKY), Segment(GRASS)]
    ids[int(height * rng.uniform(0.35, 0.65)) :] = 2
    rows, columns = np.indices(size)
    for number, (label, x, y, r) in enumerate(things, 1):
        measure = np.hypot if label == BALL else np.maximum
        ids[measure(abs(columns - x), abs(rows - y)) <= r] = number + 2
        segments.append(Segment(int(label), number))
    truth = Panoptic(ids, tuple(segments), size)
    colors = truth.paint([LABELS[s.label].color for s in segments], (0, 0, 0), np.int32)
    rgb = (colors + rng.integers(-10, 11, colors.shape)).clip(0, 255).astype(np.uint8)
    return Sample(Frame(rgb, f"frame{seed}"), truth)


def showing(category, seed, places=((40, 40), (120, 85)), radius=17):
    """A scene with discs of a new colour, in which only they are labelled."""
    rgb = scene(seed, things=[(BALL, 130, 22, 12)]).frame.rgb.copy()
    ids, (rows, columns) = np.zeros(rgb.shape[:2], np.int32), np.indices(rgb.shape[:2])
    for number, (x, y) in enumerate(places, 1):
        ids[np.hypot(columns - x, rows - y) <= radius] = number
    rgb[ids > 0] = category.color
    segments = tuple(Segment(0, number * category.is_thing) for number in range(1, len(places) + 1))
    return Sample(Frame(rgb, f"example{seed}"), Panoptic(ids, segments, ids.shape))


def only(kept, sample):
    """The sample with these classes alone labelled."""
    truth = sample.panoptic
    numbers = [number for number, s in enumerate(truth.segments, 1) if s.label in kept]
    segments = [replace(s, label=kept.index(s.label)) for s in truth.segments if s.label in kept]
    table = np.zeros(len(truth.segments) + 1, np.int32)
    table[numbers] = np.arange(1, len(numbers) + 1)
    return Sample(sample.frame, Panoptic(table[truth.ids], tuple(segments), truth.size))


def write_dataset(folder, samples, labels=LABELS):
    writer = DatasetWriter(folder, labels)
    for sample in samples:
        writer.add(sample)
    writer.finish()
    return folder


def save(path, rgb):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imencode(path.suffix.lower(), rgb[..., ::-1])[1].tofile(path)
    return path


def command(*arguments):
    return [sys.executable, "-m", "spino_ros", *map(str, arguments)]


def spino(*arguments, cwd=None, **environment):
    return subprocess.run(
        command(*arguments),
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | environment,
        timeout=600,
    )


def refusal(*arguments, **options):
    """The last line of a command that must fail as a user's mistake does."""
    done = spino(*arguments, **options)
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr
    assert not done.stdout
    last = done.stderr.strip().splitlines()[-1]
    assert last.startswith("Error: ")
    return last


def same_segments(one, other):
    """The share of pixels on which two segmentations agree, whatever their ids are called."""
    first, second = one.id_map().ravel(), other.id_map().ravel()
    table = np.zeros((first.max() + 1, second.max() + 1))
    alike = (one.semantic() == other.semantic()).ravel()
    np.add.at(table, (first[alike], second[alike]), 1)
    return min(table.max(0).sum(), table.max(1).sum()) / first.size


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data
