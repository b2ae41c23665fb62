"""Pictures of a segmentation."""

import colorsys

import cv2
import numpy as np

from spino_ros.core.labels import LabelSpace
from spino_ros.core.panoptic import Panoptic, Segment

GOLDEN = 0.618034  # steps of this size around a circle stay as far apart as steps can


def distinct_color(number: int) -> tuple[int, int, int]:
    """A bright colour that differs clearly from those of nearby numbers."""
    red, green, blue = colorsys.hsv_to_rgb(number * GOLDEN % 1, 0.8, 255)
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


def caption(rgb: np.ndarray, text: str) -> np.ndarray:
    """The picture with a line of text in a black band below it."""
    scale = rgb.shape[1] / 1280
    band = np.zeros((round(44 * scale) + 1, rgb.shape[1], 3), np.uint8)
    corner, font = (round(12 * scale), round(31 * scale)), cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(band, text, corner, font, scale, (255, 255, 255), 1, cv2.LINE_AA)
    return np.vstack([rgb, band])
