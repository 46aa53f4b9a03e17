"""Cold PAWS (Mannix and Bondell 2023): k-medoids on a t-SNE projection."""

import numpy as np

from coldstart.arrays import Floats, Rows
from coldstart.geometry.distances import squared_distances
from coldstart.selection.clustering import cluster
from coldstart.selection.situation import Situation

MOST_ROUNDS = 50


def pick(situation: Situation, count: int) -> Rows:
    def plan(size: int) -> Rows:
        rows, plane = situation.space.landmarks
        groups, _ = cluster(plane, size, situation.options.seed)
        medoids = _medoids(plane, groups)
        for _round in range(MOST_ROUNDS):
            owners = squared_distances(plane, plane[medoids]).argmin(axis=1)
            moved = _medoids(plane, [np.flatnonzero(owners == own) for own in np.unique(owners)])
            if np.array_equal(moved, medoids):
                break
            medoids = moved
        return rows[medoids]

    return situation.planned(count, plan)


def _medoids(plane: Floats, groups: list[Rows]) -> Rows:
    totals = (np.sqrt(squared_distances(plane[rows], plane[rows])).sum(axis=1) for rows in groups)
    return np.array([rows[total.argmin()] for rows, total in zip(groups, totals, strict=True)])
