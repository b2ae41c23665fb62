"""The time for one pseudo-label, against the paper preset's.

    python benchmarks/pseudo_label.py GENERATOR SOURCE

The paper's tiles all cost the same, so one is timed. Its heads and fusion are left out.
"""

import sys
from itertools import islice
from pathlib import Path

import torch
from interleaved import time_interleaved

from spino_ros import Segmenter
from spino_ros.core.resize import token_grid
from spino_ros.data.sources import Source
from spino_ros.nets.backbone import Backbone
from spino_ros.nets.device import DTYPES
from spino_ros.recipe import Recipe
from spino_ros.system.hardware import precisions
from spino_ros.system.process import reuse_memory

if __name__ == "__main__":
    reuse_memory()
    frames = [frame.rgb for frame in islice(Source([Path(sys.argv[2])]), 0, 50, 10)]
    paper, dtype = Recipe.load(preset="paper").generator, DTYPES[precisions("cpu")[0]]
    shape, ours = paper.architecture, Segmenter.load(sys.argv[1])
    rows, columns = (side * shape.cell for side in token_grid(frames[0].shape[:2], paper.tokens))
    backbone, tile = Backbone(shape).to(dtype), torch.randn(1, 3, rows, columns, dtype=dtype)
    runs = {
        ("ours", "a frame"): ours,
        ("paper", "a tile"): lambda _: backbone.compiled_forward(tile),
    }
    frame, one = time_interleaved(runs, frames).values()
    tiles = shape.tile_count
    print(
        f"The paper's {tiles} tiles take {tiles * one:.0f} s: {tiles * one / frame:.1f} times ours"
    )
