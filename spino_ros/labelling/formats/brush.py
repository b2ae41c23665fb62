"""Label Studio's run lengths: a stream of bits that stands for an RGBA picture.

It starts with the number of values (32 bits), the bits of a value (5), and four widths that a
run's length may have (4 each), all but the first less one. A run is a bit for whether one value
repeats, its choice of width (2), its length less one, and then its value or values.
"""

from collections.abc import Sequence
from io import StringIO

import numpy as np

from spino_ros.core.resize import Size
from spino_ros.labelling.formats.geometry import to_runs

WIDTHS = 3, 4, 8, 16


def decode(data: Sequence[int], size: Size) -> np.ndarray:
    stream = StringIO("".join(f"{byte:08b}" for byte in bytes(data)))

    def take(width: int) -> int:
        if len(bits := stream.read(width)) < width:
            raise ValueError("a brush's runs end early")
        return int(bits, 2)

    count, depth, widths = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if count != 4 * size[0] * size[1]:
        raise ValueError(f"a brush has {count // 4} pixels, unlike its picture")
    values, done = np.zeros(count, np.uint8), 0
    while done < count:
        repeats, length = take(1), take(widths[take(2)]) + 1
        if done + length > count:
            raise ValueError("a brush's runs cover more than its picture")
        values[done : done + length] = [take(depth) for _ in range(1 if repeats else length)]
        done += length
    alpha = values.reshape(*size, 4)[..., 3]
    return alpha > alpha.max() // 2


def encode(mask: np.ndarray) -> list[int]:
    parts = [f"{4 * mask.size:032b}{7:05b}", *(f"{width - 1:04b}" for width in WIDTHS)]
    for number, pixels in enumerate(to_runs(mask)):
        for done in range(0, 4 * pixels, longest := 1 << WIDTHS[-1]):
            rest = min(4 * pixels - done, longest) - 1
            choice = sum(rest >= 1 << width for width in WIDTHS)
            parts.append(f"1{choice:02b}{rest:0{WIDTHS[choice]}b}{255 * (number % 2):08b}")
    return np.packbits(np.frombuffer("".join(parts).encode(), np.uint8) & 1).tolist()
