"""Folders to label, and the tool on them."""

import re
import subprocess
from contextlib import contextmanager

import numpy as np
from scipy.ndimage import distance_transform_edt

from spino_ros.labelling.clicks.actions import Click, Define

from kit import LABELS, command, save


def write_pictures(folder, samples):
    for sample in samples:
        save(folder / f"{sample.frame.name}.png", sample.frame.rgb)
    return folder


def middles(sample):
    """For each segment, its class and the x and y of a place well inside it, as shares."""
    truth = sample.panoptic
    for number, segment in enumerate(truth.segments, 1):
        depth = distance_transform_edt(np.pad(truth.ids == number, 1))[1:-1, 1:-1]
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        yield segment.label, ((column + 0.5) / truth.size[1], (row + 0.5) / truth.size[0])


def define_classes(labeller):
    """Their ids are their places in `LABELS`, plus 1."""
    for category in LABELS.classes:
        labeller.do(Define(name=category.name, is_thing=category.is_thing))


def click_everything(labeller, sample):
    for label, point in middles(sample):
        labeller.do(Click(frame=sample.frame.name, label=label + 1, points=[point]))


@contextmanager
def serving(folder, *options):
    """`spino label`, and the address that it prints. It ends by a kill."""
    arguments = command("label", folder, "--no-browser", *options)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()
