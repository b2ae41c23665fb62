"""How steady instance ids are on consecutive frames, with and without the tracker.

    python benchmarks/tracking.py SOURCE

There are no true ids, so optical flow stands in: two things in consecutive frames are one object
if they overlap by more than half once the first is moved along the flow.
"""

import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from spino_ros import Segmenter
from spino_ros.data.sources import Source
from spino_ros.scene.tracking import Tracker

PERIOD = 0.1  # seconds between still images


def same_objects(before: np.ndarray, after: np.ndarray, flow: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of ids, from two instance maps and the flow from the second back to the first."""
    grid = np.indices(after.shape, np.float32)[::-1].transpose(1, 2, 0)
    moved = cv2.remap(before, grid + flow, None, cv2.INTER_NEAREST)
    shared = np.zeros((int(moved.max()) + 1, int(after.max()) + 1))
    np.add.at(shared, (moved, after), 1)
    union = shared.sum(1, keepdims=True) + shared.sum(0) - shared
    return [(old, new) for old, new in np.argwhere(shared > union / 2) if old and new]


def main() -> None:
    segmenter, tracker = Segmenter.load("street"), Tracker()
    optical_flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    kept: Counter[str] = Counter()
    pairs, last = 0, None
    for number, frame in enumerate(Source([Path(sys.argv[1])])):
        found, grey = segmenter(frame.rgb), cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY)
        tracked = tracker(found, frame.seconds or number * PERIOD)
        maps = {"untracked": found.instance(), "tracked": tracked.instance()}
        if last:
            flow = optical_flow.calc(grey, last[0], None)
            for name, instances in maps.items():
                objects = same_objects(last[1][name], instances, flow)
                kept[name] += sum(old == new for old, new in objects)
            pairs += len(objects)
        last = grey, maps
    for name, count in kept.items():
        print(f"{name}: {count / pairs:.1%} of {pairs} objects keep their id into the next frame")


if __name__ == "__main__":
    main()
