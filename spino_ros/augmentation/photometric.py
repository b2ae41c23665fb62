"""Colour jitter and corruptions: a picture as another camera might take it."""

import cv2
import numpy as np
from numpy.random import Generator

LUMA = np.array([0.299, 0.587, 0.114])


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def saturate(rgb: np.ndarray, factor: float) -> np.ndarray:
    return cv2.transform(rgb, factor * np.eye(3) + (1 - factor) * LUMA)


def color_jitter(rgb: np.ndarray, rng: Generator) -> np.ndarray:
    """Exposure, white balance, colour and focus."""
    rgb = saturate(rgb, rng.uniform(0.5, 1.4))
    levels = (np.arange(256)[:, None] / 255) ** log_uniform(rng, 0.6, 1.4)
    levels = levels * rng.uniform(0.7, 1.25) * rng.uniform(0.92, 1.08, 3) + rng.uniform(-0.03, 0.06)
    rgb = cv2.LUT(rgb, (levels.clip(0, 1) * 255).round().astype(np.uint8)[None])
    return cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.5, 2)) if rng.random() < 0.15 else rgb


def corrupt(rgb: np.ndarray, rng: Generator) -> np.ndarray:
    """At times: too little light, a shake, sensor noise, or a thin link's compression."""
    if rng.random() < 0.1:
        rgb = cv2.convertScaleAbs(rgb, alpha=log_uniform(rng, 0.2, 0.7))
    if rng.random() < 0.05:
        rgb = cv2.blur(rgb, rng.permutation([int(rng.integers(3, 10)), 1]).tolist())
    if rng.random() < 0.08:
        noise = rng.standard_normal(rgb.shape, np.float32) * np.float32(rng.uniform(2, 10))
        rgb = (rgb + noise).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.12:
        _, data = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(10, 60))])
        rgb = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
    return rgb
