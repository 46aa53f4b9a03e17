"""Checks on the arrays and numbers that callers pass in."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from coldstart.arrays import Floats
from coldstart.errors import InputError


def as_matrix(array: ArrayLike) -> Floats:
    """The array itself if it can be, so that a memory-mapped one stays on disk."""
    matrix = np.asarray(array)
    if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind not in "fiub":
        raise InputError(
            "Features must be a numeric array with one row an image and at least one row, "
            f"not {matrix.dtype} of shape {matrix.shape}."
        )
    return matrix


def check_finite(values: Floats) -> None:
    if not np.isfinite(values).all():
        raise InputError("The features hold NaN or infinite values. Remove those rows.")


def check_count(count: int) -> None:
    if not isinstance(count, Integral) or count < 0:
        raise InputError(f"The number of picks must be a whole number from 0 up, not {count!r}.")
