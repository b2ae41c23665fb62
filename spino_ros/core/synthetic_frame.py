"""A picture that needs no camera and no file, to check, calibrate and time a network with."""

import cv2
import numpy as np


def synthetic_frame() -> np.ndarray:
    """(360, 640, 3): sky, houses, trees, a road and cars, with a little grain."""
    scene = np.full((360, 640, 3), (150, 195, 245), np.uint8)
    scene[190:] = 90, 130, 60
    for left in (0, 110, 520):
        cv2.rectangle(scene, (left, 60), (left + 100, 200), (185, 160, 130), -1)
        for row, column in np.ndindex(3, 3):
            corner = left + 10 + 30 * column, 75 + 40 * row
            cv2.rectangle(scene, (*corner, 18, 24), (50, 60, 80), -1)
    for x in (260, 440):
        cv2.rectangle(scene, (x - 5, 150, 10, 50), (70, 50, 30), -1)
        cv2.circle(scene, (x, 120), 42, (40, 95, 40), -1)
    cv2.fillConvexPoly(scene, np.array([(290, 190), (390, 190), (700, 360), (-60, 360)]), (95,) * 3)
    cv2.line(scene, (340, 195), (330, 360), (235,) * 3, 4)
    for x, y, color in ((380, 235, (180, 30, 30)), (150, 270, (225, 225, 230))):
        cv2.ellipse(scene, (x + 65, y), (42, 26), 0, 180, 360, color, -1)
        cv2.ellipse(scene, (x + 65, y), (34, 20), 0, 180, 360, (40, 55, 70), -1)
        cv2.rectangle(scene, (x, y, 130, 30), color, -1)
        for wheel in (x + 26, x + 104):
            cv2.circle(scene, (wheel, y + 30), 14, (20,) * 3, -1)
            cv2.circle(scene, (wheel, y + 30), 7, (170,) * 3, -1)
    grain = np.random.default_rng(0).integers(-8, 9, (360, 640, 1))
    return (scene + grain).clip(0, 255).astype(np.uint8)
