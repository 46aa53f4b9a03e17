"""Exact furthest-point sampling (Qi et al. 2017), many picks to one pass over the points.

A pick can only lower another point's score. So the best few hundred candidates are sampled among
themselves, in float64, for as long as the winner still beats every point outside that shortlist.
One float32 matrix product then brings all points up to date with the whole run of picks.
"""

import numpy as np
from numpy.typing import ArrayLike

from coldstart.arrays import Floats, Mask, Rows, blocks
from coldstart.errors import InputError
from coldstart.geometry.distances import shrink, squared_distances, squared_lengths
from coldstart.validation import as_matrix, check_count, check_finite

SHORTLIST = 256


def furthest_points(array: ArrayLike, count: int, start: int = 0) -> Rows:
    """Up to `count` rows of an (n, d) array, each the furthest (Euclidean) from those before."""
    points = as_matrix(array)
    check_count(count)
    if not 0 <= start < len(points):
        raise InputError(f"start must be a row from 0 to {len(points) - 1}, not {start}.")
    # Float32 loses the distances between points that lie far from the origin.
    centred = np.empty(points.shape, np.float32)
    origin = points[start].astype(np.result_type(points.dtype, np.float32))
    for block in blocks(*points.shape):
        np.subtract(points[block], origin, out=centred[block], casting="same_kind")
    lengths = squared_lengths(centred)
    check_finite(lengths)
    free = np.arange(len(points)) != start
    rest = extend(centred, lengths, lengths.copy(), points[[start]], free, count - 1, exact=points)
    return np.concatenate([[start], rest])[:count]


def extend(
    points: Floats,
    lengths: Floats,
    nearest: Floats,
    taken: Floats,
    free: Mask,
    count: int,
    weights: Floats | None = None,
    exact: Floats | None = None,
) -> Rows:
    """Pick up to `count` free rows, each with the highest weight times squared distance.

    `lengths` are the points' squared lengths and `nearest` their squared distances to the `taken`
    points, of which there is at least one. Weights lie in 0..1. `exact` holds the points before
    any shift or rounding. `nearest` and `free` are used up.
    """
    source = points if exact is None else exact
    origin = taken[0].astype(np.float64)
    rounding = 8 * np.finfo(np.float32).eps * np.sqrt(points.shape[1]) * float(lengths.max())
    count = min(count, int(free.sum()))
    picks: list[int] = []
    while len(picks) < count:
        scores = np.where(free, nearest if weights is None else nearest * weights, -np.inf)
        cut = min(_nth_highest(scores, SHORTLIST), float(scores.max()) - 2 * rounding)
        rows = np.flatnonzero(free & (scores >= cut))
        outside = cut + rounding if len(rows) < free.sum() else -np.inf

        shortlist = source[rows] - origin
        own = squared_lengths(shortlist)
        near = np.full(len(rows), np.inf)
        shrink(near, shortlist, own, np.concatenate([taken, source[picks]]) - origin)
        weight = np.ones(len(rows)) if weights is None else weights[rows]
        current = near * weight
        run = len(picks)
        while len(picks) < count:
            best = int(current.argmax())
            if current[best] <= outside and len(picks) > run:
                break
            picks.append(int(rows[best]))
            reach = squared_distances(shortlist, shortlist[best : best + 1])[:, 0]
            np.minimum(current, reach * weight, out=current)
            current[best] = -np.inf
        free[picks[run:]] = False
        if len(picks) < count:
            shrink(nearest, points, lengths, points[picks[run:]])
    return np.array(picks, dtype=np.intp)


def _nth_highest(values: Floats, n: int) -> float:
    return float(np.partition(values, -n)[-n]) if len(values) > n else -np.inf
