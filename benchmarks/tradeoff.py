"""Plots the bundled models' PQ against their time for a frame.

python benchmarks/tradeoff.py KITTI_VAL WORK docs/tradeoff.png

Scores stay in WORK, so another machine needs only to time.
"""

import sys
from itertools import islice
from pathlib import Path

from interleaved import time_interleaved, whole_frame
from matplotlib.figure import Figure
from scoring import stored_scores

from spino_ros import Segmenter
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.system.process import reuse_memory

CURVES = {
    ("street", "int8"): (138, 275, 550, 1100, 1650),
    ("street", "fp32"): (550,),
    ("fast", "int8"): (190,),
}

if __name__ == "__main__":
    reuse_memory()
    val, work, picture = map(Path, sys.argv[1:])
    work.mkdir(parents=True, exist_ok=True)
    runs, quality = {}, {}
    for (model, precision), budgets in CURVES.items():
        for tokens in budgets:
            key, file = (model, f"{precision} {tokens}"), f"{model}-{precision}-{tokens}.json"
            scores = stored_scores(work / file, model, val, "openvino", tokens, precision)
            quality[key] = scores["PQ"]
            runs[key] = whole_frame(Segmenter.load(model, "openvino", precision, tokens))
    seconds = time_interleaved(runs, [sample.frame.rgb for sample in islice(Dataset(val), 5)])
    print(*(f"{' '.join(key)}: PQ {value:.1f}" for key, value in quality.items()), sep="\n")

    axes = Figure((6, 3.4), layout="constrained").subplots()
    for (model, precision), budgets in CURVES.items():
        keys = [(model, f"{precision} {tokens}") for tokens in budgets]
        places = [(1000 * seconds[key], quality[key]) for key in keys]
        axes.plot(*zip(*places, strict=True), "o-", label=f"{model}, {precision.upper()}")
        for tokens, place in zip(budgets, places, strict=True):
            shift = (4, -11) if model == "street" else (-19, 3)
            axes.annotate(str(tokens), place, shift, textcoords="offset points", size=8)
    axes.set(xlabel="Milliseconds a frame; the numbers are tokens", ylabel="PQ", xlim=(0, None))
    axes.margins(y=0.12)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    axes.figure.savefig(picture, dpi=110)
