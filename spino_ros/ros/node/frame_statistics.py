"""What has become of one camera's frames."""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

WINDOW = 5.0  # seconds that rates, latency and warnings look back
KEPT_WARNINGS = 8  # that are remembered
LARGE = 256 * 1024  # bytes: DDS's default buffers carry smaller frames without loss


@dataclass
class FrameStatistics:
    received: int = 0
    published: int = 0
    dropped: int = 0
    """Passed over for a newer frame."""
    bad: int = 0
    since: float = field(default_factory=time.monotonic)
    first: float = 0.0
    """The steady time of the first frame."""
    arrivals: deque[tuple[float, float, int]] = field(default_factory=lambda: deque(maxlen=256))
    """The steady time, stamp and bytes of each frame."""
    answers: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=256))
    """The steady time of each result, and the seconds since its frame arrived."""
    warnings: dict[str, float] = field(default_factory=dict)
    """When each recent one was last made."""

    def add_answer(self, received: float) -> None:
        self.published += 1
        self.answers.append((now := time.monotonic(), now - received))

    def silence(self) -> float:
        return time.monotonic() - max(self.since, self.arrivals[-1][0] if self.arrivals else 0)

    def warn(self, text: str) -> None:
        latest = [*self.warnings.items()][-KEPT_WARNINGS:]
        self.warnings = dict(latest) | {text: time.monotonic()}

    def recent_warnings(self) -> str:
        since = time.monotonic() - WINDOW
        return " ".join(text for text, when in self.warnings.items() if when > since)

    def add_arrival(self, stamp: float, size: int) -> float:
        self.received += 1
        self.arrivals.append((now := time.monotonic(), stamp, size))
        self.first = self.first or now
        return now

    def watched(self) -> float:
        """Seconds since the first frame."""
        return time.monotonic() - self.first if self.first else 0.0

    def usual_rate(self) -> float:
        """In Hz, which neither a pause nor a burst moves much. It is 0 before a second frame."""
        times = _recent(self.arrivals, 3)[:, 0]
        return min(1 / float(np.median(np.diff(times))), 3 * _rate(times)) if len(times) > 1 else 0

    def lost_share(self) -> float:
        """The share of large frames that never arrived, judged by the gaps between stamps."""
        arrivals = _recent(self.arrivals, 3)
        gaps = np.diff(arrivals[:, 1])
        gaps = gaps[(gaps > 0) & (gaps < WINDOW)]
        if len(gaps) < 6 or arrivals[-1, 2] < LARGE:
            return 0.0
        skipped = (np.round(gaps / np.quantile(gaps, 0.2)) - 1).clip(0, 5)  # a pause is not loss
        return float(skipped.sum() / (skipped.sum() + len(gaps)))

    def figures(self) -> dict[str, str]:
        answers = _recent(self.answers, 2)
        return {
            "input rate (Hz)": f"{_rate(_recent(self.arrivals, 3)[:, 0]):.1f}",
            "output rate (Hz)": f"{_rate(answers[:, 0]):.1f}",
            "latency (ms)": f"{1000 * np.median(answers[:, 1]) if len(answers) else 0:.1f}",
            "received frames": str(self.received),
            "published frames": str(self.published),
            "dropped frames": str(self.dropped),
            "bad frames": str(self.bad),
        }


def _recent(events: deque[Any], columns: int) -> np.ndarray:
    table = np.reshape(events.copy(), (-1, columns))
    return table[table[:, 0] > time.monotonic() - WINDOW]


def _rate(times: np.ndarray) -> float:
    return float((len(times) - 1) / (times[-1] - times[0])) if len(times) > 1 else 0.0
