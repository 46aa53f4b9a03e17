"""Images that look alike."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from coldstart.arrays import Mask, Rows, blocks
from coldstart.geometry.distances import squared_distances, squared_lengths
from coldstart.geometry.space import Space

SAME = 0.18
"""Of the usual squared distance between neighbours. Closer images look the same."""
SORTINGS = 8
WINDOW = 16


def nearest_rows(space: Space, row: int, allowed: Mask, count: int) -> Rows:
    distances = squared_distances(space.points, space.points[[row]])[:, 0]
    rows = np.flatnonzero(allowed & (np.arange(len(allowed)) != row))
    return rows[np.argsort(distances[rows], kind="stable")[:count]]


def near_duplicates(space: Space) -> list[Rows]:
    """Groups of rows, largest first.

    Copies fall on the same side of most random planes, so they end up close together when the
    pool is sorted by those sides. Only such close rows are compared.
    """
    points, size = space.points, len(space.points)
    usual = float(np.median(space.candidates.reach) * space.lengths.mean())
    limit, random = SAME * usual, np.random.default_rng(space.seed)
    pairs: list[Rows] = [np.empty((2, 0), np.intp)]
    for _ in range(SORTINGS):
        sides = points @ random.standard_normal((points.shape[1], 24), np.float32) > 0
        order = np.argsort(sides @ 2 ** np.arange(24), kind="stable")
        for block in blocks(size, points.shape[1]):
            rows = order[block.start : block.stop + WINDOW]
            line = points[rows]
            for gap in range(1, WINDOW + 1):
                close = np.flatnonzero(squared_lengths(line[gap:] - line[:-gap]) <= limit)
                pairs.append(np.stack([rows[close], rows[close + gap]]))
    left, right = np.hstack(pairs)
    links = coo_array((np.ones(len(left), bool), (left, right)), shape=(size, size))
    owners = connected_components(links, directed=False)[1]
    shared = np.flatnonzero(np.bincount(owners)[owners] > 1)
    shared = shared[np.argsort(owners[shared], kind="stable")]
    groups = np.split(shared, np.flatnonzero(np.diff(owners[shared])) + 1) if len(shared) else []
    return sorted(groups, key=len, reverse=True)
