"""Distances from many points to a few, without an n x n matrix."""

import numpy as np

from coldstart.arrays import Floats, blocks


def squared_lengths(points: Floats) -> Floats:
    lengths: Floats = np.einsum("ij,ij->i", points, points)
    return lengths


def squared_distances(left: Floats, right: Floats) -> Floats:
    """(len(left), len(right))."""
    distances = left @ (-2 * right.T)
    distances += squared_lengths(left)[:, None]
    distances += squared_lengths(right)
    return np.maximum(distances, 0, out=distances)


def shrink(nearest: Floats, points: Floats, lengths: Floats, centres: Floats) -> None:
    """Lower each point's squared distance in `nearest` to that of its closest centre."""
    if not len(centres):
        return
    scaled, offsets = -2 * centres, squared_lengths(centres)[:, None]
    for block in blocks(len(points), len(centres)):
        distances = scaled @ points[block].T
        distances += offsets
        np.minimum(nearest[block], distances.min(axis=0) + lengths[block], out=nearest[block])
