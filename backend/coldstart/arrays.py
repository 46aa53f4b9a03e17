"""Names for array types, and the block size that keeps memory flat."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]

BLOCK_VALUES = 2**20


def blocks(length: int, width: int) -> Iterator[slice]:
    """Slices that cover `length` rows of `width` values, a few megabytes at a time."""
    step = max(1, BLOCK_VALUES // max(width, 1))
    return (slice(start, start + step) for start in range(0, length, step))


def unit_length(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    scaled: Floats = vectors / np.maximum(lengths, 1e-12)
    return scaled
