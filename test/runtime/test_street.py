"""The bundled `street`, on real footage."""

from itertools import islice

import numpy as np

from spino_ros import Segmenter
from spino_ros.data.footage import street_frames


def test_street_sees_road_cars_and_people(street, footage):
    segmenter = Segmenter(street)
    names = np.array([*segmenter.labels.names, *["void"] * 256])
    near, far, passer_by = (names[segmenter(footage[index]).semantic()] for index in (0, 2, -1))
    assert (near[90:150, 30:130] == "car").mean() > 0.5
    assert (far[180:] == "road").mean() > 0.4
    assert (passer_by[20:90, 160:260] == "person").mean() > 0.3


def test_street_finds_the_passer_by_whole(street):
    """A hand that comes in from above the frame may be a piece of its own."""
    segmenter, whole = Segmenter(street), []
    for frame in islice(street_frames(), 50, 75):
        found = segmenter(frame.rgb)
        areas = np.bincount(found.instance()[found.semantic() == segmenter.labels.index("person")])
        whole.append(areas.max() > max(0.9 * areas.sum(), 0.08 * found.instance().size))
    assert np.mean(whole) > 0.8
