"""High-dynamic-range video, as phones record it, in the ordinary colours that a network knows."""

import cv2
import numpy as np

PQ, HLG = 16, 18  # transfer characteristics, from ITU-T H.273
TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)  # from BT.2020, as ITU-R BT.2407 gives it
HEADROOM = 16  # times the reference white: the most light that is told apart
KNEE = 0.8  # the level from which highlights are squeezed


def tone_mapped(rgb: np.ndarray, transfer: int) -> np.ndarray:
    """From uint16 BT.2020 to uint8 BT.709."""
    signal = np.linspace(0, 1, 1 << 16)
    light, gamma = (_hlg(signal), 2.0) if transfer == HLG else (_pq(signal), 2.4)
    linear = cv2.transform(
        ((light / HEADROOM).clip(0, 1) * 0xFFFF).astype(np.uint16)[rgb], TO_BT709
    )
    level = (signal * HEADROOM) ** (1 / gamma)
    level = np.where(level > KNEE, KNEE + (1 - KNEE) * np.tanh((level - KNEE) / (1 - KNEE)), level)
    return (255 * level).round().astype(np.uint8).take(np.asarray(linear, np.uint16))


def _hlg(signal: np.ndarray) -> np.ndarray:
    """The scene's light, by ITU-R BT.2100. The reference white, at a signal of 75%, is 1."""
    high = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal > 0.5, high, signal**2 / 3) / 0.265


def _pq(signal: np.ndarray) -> np.ndarray:
    """The display's light, by ITU-R BT.2100. The reference white, 203 cd/m2, is 1."""
    root = signal ** (1 / 78.84375)
    share = ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    return 10_000 * share / 203
