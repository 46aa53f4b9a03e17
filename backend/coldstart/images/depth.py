"""From samples of any depth to 8 bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from coldstart.arrays import Pixels

CAMERA_BITS = (8, 10, 12, 14, 16)


def to_bytes(samples: NDArray[Any], bits: int | None = None) -> Pixels:
    """Scale to 0..255. `bits` is the depth that the file declares, if any."""
    if samples.dtype == np.bool_:
        bits = 1
    elif samples.dtype == np.uint8:
        bits = min(bits or 8, 8)
        if bits == 8:
            return samples
    elif samples.dtype.kind == "f":
        samples = np.where(np.isfinite(samples), samples, 0)
    return window(samples, *_black_and_white(samples, bits))


def window(samples: NDArray[Any], black: float, white: float) -> Pixels:
    """Map `black`..`white` to 0..255 and clip the rest."""
    scaled = samples.astype(np.float32)
    scaled -= black
    scaled *= 255 / ((white - black) or 1)
    return scaled.clip(0, 255, out=scaled).round(out=scaled).astype(np.uint8)


def _black_and_white(samples: NDArray[Any], bits: int | None) -> tuple[float, float]:
    # Stretching each image to its own range would erase brightness, which can be the diagnosis.
    low, high = float(samples.min()), float(samples.max())
    if low < 0 or high >= 2**16:
        return low, high
    if samples.dtype.kind == "f":
        if high < 2:
            return 0, max(high, 1)
    elif bits and bits < 16:
        return 0, 2**bits - 1
    elif samples.itemsize > 1:
        for widened in (257, 256):
            if not (samples % widened).any():
                return 0, 255 * widened
    # Cameras put 10 to 14 bits into 16-bit files and do not say so.
    return 0, next(2**depth - 1 for depth in CAMERA_BITS if high < 2**depth)
