"""Pictures of a segmentation."""

import colorsys
import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from spino_ros.core.frame import Frame, Sample
from spino_ros.core.labels import Category, LabelSpace
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.core.resize import resize_image, resize_map

FONT = cv2.FONT_HERSHEY_SIMPLEX
ERROR_COLORS = np.array([(0, 0, 0), (255, 0, 0), (255, 255, 0)], np.uint8)
GRID_COLORS = np.array([(40, 40, 46), (205, 215, 205), (255, 170, 0)], np.uint8)
"""Unknown, free and occupied."""
GOLDEN_RATIO = 0.618034  # steps of this size around a circle stay as far apart as steps can


def distinct_color(number: int) -> tuple[int, int, int]:
    """A bright colour that differs clearly from those of nearby numbers."""
    red, green, blue = colorsys.hsv_to_rgb(number * GOLDEN_RATIO % 1, 0.8, 255)
    return round(red), round(green), round(blue)


def segment_color(segment: Segment, labels: LabelSpace) -> np.ndarray:
    """The class's colour, tinted by the instance so that neighbours differ."""
    color = np.array(labels[segment.label].color)
    if not segment.instance:
        return color
    return 0.8 * color + 0.2 * np.array(distinct_color(segment.instance))


def colorize(panoptic: Panoptic, labels: LabelSpace) -> np.ndarray:
    """(height, width, 3) uint8 RGB, with void in black."""
    colors = [segment_color(segment, labels) for segment in panoptic.segments]
    return panoptic.paint(colors, (0, 0, 0), np.uint8)


def overlay(rgb: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """The picture from `colorize`, laid over its frame."""
    return cv2.addWeighted(rgb, 0.5, colors, 0.5, 0)


def preview(
    rgb: np.ndarray, panoptic: Panoptic, labels: LabelSpace, most: int = 1600
) -> np.ndarray:
    """The overlay with each segment's border and class name, to check labels by."""
    scale = np.clip(max(panoptic.size), 640, most) / max(panoptic.size)
    size = max(1, round(panoptic.size[0] * scale)), max(1, round(panoptic.size[1] * scale))
    panoptic = replace(panoptic, size=size)
    picture, ids = overlay(resize_image(rgb, size), colorize(panoptic, labels)), panoptic.id_map()
    picture[:-1, :-1][(ids[1:, :-1] != ids[:-1, :-1]) | (ids[:-1, 1:] != ids[:-1, :-1])] = 255
    for number, box in enumerate(ndimage.find_objects(ids), 1):
        if box:
            inside = np.pad(ids[box] == number, 1).astype(np.uint8)
            *_, (x, y) = cv2.minMaxLoc(cv2.distanceTransform(inside, cv2.DIST_L1, 3))
            name = labels[panoptic.segments[number - 1].label].name
            corner = max(0, box[1].start + x - 4 * len(name)), box[0].start + y + 4
            for color, shift in ((0, 1), (255, 0)):
                place = corner[0] + shift, corner[1] + shift
                cv2.putText(picture, name, place, FONT, 0.45, (color,) * 3, 1, cv2.LINE_AA)
    return picture


def view_from_above(
    grid: np.ndarray,
    origin: tuple[float, float],
    resolution: float,
    things: Sequence[tuple[float, float, float, Category]],
    reach: float,
    side: int,
) -> np.ndarray:
    """A square of an occupancy grid, `reach` metres ahead, with a ring every two metres.

    Each thing is its x, y, width and class. The camera is at the bottom, and looks up the picture.
    """
    scale, camera = side / reach, (side // 2, side - 1)  # pixels a metre, and the camera's pixel
    colors = GRID_COLORS[np.sign(grid) + 1]
    step = resolution * scale
    column, row = np.subtract(camera, scale * (np.array(origin[::-1]) + resolution / 2))
    placing = np.array([[0, -step, column], [-step, 0, row]])
    picture = cv2.warpAffine(colors, placing, (side, side), borderValue=GRID_COLORS[0].tolist())

    for metres in range(2, math.ceil(reach), 2):
        cv2.circle(picture, camera, round(radius := metres * scale), (110,) * 3, 1, cv2.LINE_AA)
        corner = round(camera[0] + 0.6 * radius + 4), round(side - 0.8 * radius)
        cv2.putText(picture, f"{metres} m", corner, FONT, 0.35, (150,) * 3, 1, cv2.LINE_AA)
    for x, y, width, category in sorted(things, key=lambda thing: -thing[0]):
        column, row = round(camera[0] - y * scale), round(camera[1] - x * scale)
        half = max(2, round(width * scale / 2))
        for color, thickness in (((255,) * 3, 6), (category.color, 4)):
            ends = (column - half, row), (column + half, row)
            cv2.line(picture, *ends, color, thickness, cv2.LINE_AA)
        (length, height), _ = cv2.getTextSize(category.name, FONT, 0.35, 1)
        left = column + half + 6 if y < 0 else column - half - 6 - length
        cv2.rectangle(picture, (left - 1, row - height), (left + length, row + 6), (0,) * 3, -1)
        cv2.putText(picture, category.name, (left, row + 3), FONT, 0.35, (255,) * 3, 1, cv2.LINE_AA)
    return picture


def contact_sheet(frames: Sequence[Frame]) -> np.ndarray:
    """The frames in a grid, each with its name."""
    width = 640
    height = int(np.clip(np.median([width * f.size[0] / f.size[1] for f in frames]), 80, 1280))
    tiles = []
    for frame in frames:
        scale = min(height / frame.size[0], width / frame.size[1])
        down, across = (max(1, int(side * scale)) for side in frame.size)
        margins = (4, height - down), (4, width - across + 4), (0, 0)
        tiles.append(caption(np.pad(resize_image(frame.rgb, (down, across)), margins), frame.name))
    columns = min(len(tiles), max(1, round(math.sqrt(1.5 * len(tiles) * height / width))))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[at : at + columns]) for at in range(0, len(tiles), columns)])


def caption(rgb: np.ndarray, text: str) -> np.ndarray:
    """The picture with a line of text in a black band below it."""
    scale = rgb.shape[1] / 1280
    band = np.zeros((round(44 * scale) + 1, rgb.shape[1], 3), np.uint8)
    corner = round(12 * scale), round(31 * scale)
    cv2.putText(band, text, corner, FONT, scale, (255, 255, 255), 1, cv2.LINE_AA)
    return np.vstack([rgb, band])


def error_sheet(
    sample: Sample, found: Panoptic, errors: np.ndarray, labels: LabelSpace
) -> np.ndarray:
    """The truth, the prediction, and the `errors` that `Scores.add` found, in a column."""
    rgb = sample.frame.rgb
    truth, prediction = (preview(rgb, one, labels) for one in (sample.panoptic, found))
    size = truth.shape[0], truth.shape[1]
    marked = overlay(resize_image(rgb, size), ERROR_COLORS[resize_map(errors, size)])
    titles = "Labels", "Prediction", "Red: wrong class. Yellow: right class, wrong instance"
    return np.vstack([*map(caption, (truth, prediction, marked), titles)])
