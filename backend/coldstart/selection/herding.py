"""Uncertainty herding (Bae et al. 2025): greedily cover the pool, weighted by uncertainty."""

import heapq

import numpy as np

from coldstart.arrays import Floats, Rows
from coldstart.geometry.distances import squared_distances
from coldstart.selection.situation import Situation

MOST_POINTS = 4000
"""The kernel is n x n, so larger pools are sampled."""


def pick(situation: Situation, count: int) -> Rows:
    space, head = situation.space, situation.fit.head if situation.has_head else None
    rows = space.sample(MOST_POINTS)
    points = space.points[rows]
    radius = _squared_radius(space.points[situation.labelled[:MOST_POINTS]], points)
    weights = head.doubt(head.probabilities(space.inputs(rows))) if head else np.ones(len(rows))
    weights = weights.astype(np.float32)
    kernel = squared_distances(points, points)
    np.exp(np.divide(kernel, -radius, out=kernel), out=kernel)
    nearest = situation.coverage(rows).nearest(situation.labelled, situation.taken)
    covered = np.exp(-nearest / radius)

    def gain(index: int) -> float:
        return float(np.maximum(kernel[index] - covered, 0) @ weights)

    # Gains only fall, so a stale one is a bound and few need working out again.
    bounds = [(-gain(index), int(index)) for index in np.flatnonzero(situation.free[rows]).tolist()]
    heapq.heapify(bounds)
    picks: list[int] = []
    while bounds and len(picks) < count:
        index = heapq.heappop(bounds)[1]
        if bounds and (current := (-gain(index), index)) > bounds[0]:
            heapq.heappush(bounds, current)
        else:
            picks.append(index)
            covered = np.maximum(covered, kernel[index])
    return rows[picks]


def _squared_radius(labelled: Floats, pool: Floats) -> float:
    """The smallest distance between labelled images, or the pool's own radius before that."""
    scale = max(float(pool.var(axis=0).sum()), 1e-12)
    between = squared_distances(labelled, labelled)
    return float(between[between > 1e-3 * scale].min(initial=scale))
