"""How many pixels change their class between consecutive frames, with and without steadying.

    python benchmarks/flicker.py SOURCE [MODEL]

A pixel flickers if its class is not that of the place which optical flow says it came from. The
flow is finer than the node's own, and its errors count as flicker. There are no true labels, so
the model at three times its tokens stands in, to show whether steadying only delays the truth.
"""

import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from spino_ros import Segmenter, Steadier, Tracker
from spino_ros.data.sources import Source

PERIOD = 0.1  # seconds between still images
OUTSIDE = 254
COMPARED = 5  # one frame in this many goes through the finer model


def main(source: str, model: str = "street") -> None:
    segmenter, tracker, steadier = Segmenter.load(model), Tracker(), Steadier()
    finer = Segmenter.load(model, tokens=3 * segmenter.tokens)
    drivable = [segmenter.labels.index(name) for name in segmenter.model.card.drivable]
    optical_flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flickering, agreeing = defaultdict(list), defaultdict(list)
    shown, seen, last = [], set(), None
    for number, frame in enumerate(Source([Path(source)])):
        stamp, grey = frame.seconds or number * PERIOD, cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY)
        tracked = tracker(segmenter(frame.rgb), stamp)
        steadied = steadier(tracked, frame.rgb, stamp, drivable)
        maps = {"As segmented": tracked.semantic(), "Steadied": steadied.semantic()}
        if last:
            places = np.dstack(np.indices(grey.shape, np.float32)[::-1])
            places += optical_flow.calc(grey, last[0], None)
            for name, classes in maps.items():
                moved = cv2.remap(
                    last[1][name], places, None, cv2.INTER_NEAREST, borderValue=OUTSIDE
                )
                flickering[name].append((moved != classes)[moved != OUTSIDE].mean())
        if number % COMPARED == COMPARED - 1:
            reference = finer(frame.rgb).semantic()
            for name, classes in maps.items():
                agreeing[name].append((classes == reference).mean())
        before, after = tracked.instance(), steadied.instance()
        new = {segment.instance for segment in tracked.segments} - seen - {0}
        shown += [(after[before == instance] == instance).all() for instance in new if last]
        seen, last = seen | new, (grey, maps)
    for name, shares in flickering.items():
        agreement = np.mean(agreeing[name])
        print(f"{name}: {np.mean(shares):.2%} flicker, {agreement:.1%} agree with the finer model")
    print(f"{sum(shown)} of {len(shown)} new things show whole in their first frame")


if __name__ == "__main__":
    main(*sys.argv[1:])
