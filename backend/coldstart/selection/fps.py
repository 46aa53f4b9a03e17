"""Furthest-point order: the paper's, and the default, which weighs each candidate's distance."""

import numpy as np

from coldstart.arrays import Floats, Rows
from coldstart.geometry.furthest import extend
from coldstart.selection.coverage import Coverage
from coldstart.selection.situation import Situation

CURIOSITY = 0.5
"""The weight left to images that the head is sure of, since it is also sure of unseen classes."""


def plain(situation: Situation, count: int) -> Rows:
    return _sample(situation, count, situation.coverage(None), None)


def adaptive(situation: Situation, count: int) -> Rows:
    """Distance counts for more where the pool is dense, the head unsure, and the class rare.

    Density passes over lone outliers, yet not over a small class that forms a cluster.
    """
    rows, inputs, _, weights = situation.space.candidates
    if situation.has_head:
        head = situation.fit.soup
        probabilities = head.probabilities(inputs)
        interest = np.sqrt(head.doubt(probabilities)) * head.rarity(probabilities)
        weights = weights * (interest / (interest.mean() + 1e-9) + CURIOSITY)
    return _sample(situation, count, situation.coverage(rows), weights / weights.max())


def _sample(situation: Situation, count: int, coverage: Coverage, weights: Floats | None) -> Rows:
    taken, free, first = situation.taken, situation.free[coverage.rows], []
    if not len(taken):
        start = int(situation.random().integers(len(free)))
        taken, free[start], first = coverage.rows[[start]], False, [start]
    nearest = coverage.nearest(situation.labelled, taken)
    centres, points = situation.space.points[taken], coverage.points
    rest = extend(points, coverage.lengths, nearest, centres, free, count - len(first), weights)
    return coverage.rows[np.concatenate([first, rest]).astype(np.intp)]
