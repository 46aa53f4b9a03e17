"""Points on a plane, by t-SNE."""

import numpy as np

from coldstart.arrays import Floats, Rows, blocks
from coldstart.geometry.distances import squared_lengths


def place(points: Floats, seed: int) -> Floats:
    """(n, 2). Takes seconds for a few thousand points."""
    from sklearn.manifold import TSNE

    points = np.pad(points, ((0, 0), (0, 1)))
    if len(points) < 10 or not np.ptp(points[:, 0]):
        return points[:, :2]
    start = points[:, :2] / points[:, 0].std() * 1e-4
    start += np.random.default_rng(seed).normal(0, 1e-6, start.shape)
    tsne = TSNE(perplexity=min(30, len(points) / 4), max_iter=500, init=start, angle=0.7)
    return np.asarray(tsne.fit_transform(points))


def spread(points: Floats, rows: Rows, placed: Floats) -> Floats:
    """(n, 2): `rows` where they were `placed`, and each other point beside the nearest of them."""
    plane, marks = np.empty((len(points), 2), np.float32), points[rows]
    offsets = squared_lengths(marks) / 2
    for block in blocks(len(points), len(rows)) if len(rows) < len(plane) else ():
        closeness = points[block] @ marks.T - offsets
        nearest = placed[np.argpartition(closeness, -5, axis=1)[:, -5:]]
        # The median keeps to one cluster; the mean keeps points from landing on each other.
        plane[block] = 0.9 * np.median(nearest, axis=1) + 0.1 * nearest.mean(axis=1)
    plane[rows] = placed
    return plane
