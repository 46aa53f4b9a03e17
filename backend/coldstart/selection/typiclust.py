"""TypiClust (Hacohen et al. 2022): the most typical image of each large cluster with no label."""

import numpy as np

from coldstart.arrays import Floats, Rows
from coldstart.selection.clustering import MOST_POINTS, cluster
from coldstart.selection.situation import Situation

NEIGHBOURS = 20
SMALLEST_CLUSTER = 5
MOST_CLUSTERS = 500


def pick(situation: Situation, count: int) -> Rows:
    rows = np.union1d(situation.space.sample(MOST_POINTS), situation.taken)
    points, free = situation.space.points[rows], situation.free[rows]
    wanted = min(len(situation.taken) + count, MOST_CLUSTERS)
    groups, _ = cluster(points, wanted, situation.options.seed)
    groups = [group for group in groups if len(group) >= SMALLEST_CLUSTER] or groups
    # A cluster's turn comes after those with fewer labels; among equals the larger is first.
    turns = [
        (int((~free[group]).sum()) + place, index, place)
        for index, group in enumerate(groups)
        for place in range(min(int(free[group].sum()), count))
    ]
    chosen = sorted(turns)[:count]
    lines = {}
    for index in {index for _, index, _ in chosen}:
        line = groups[index][np.argsort(_spread(points[groups[index]]), kind="stable")]
        lines[index] = line[free[line]]
    return rows[[lines[index][place] for _, index, place in chosen]]


def _spread(points: Floats) -> Floats:
    """The mean distance to the nearest neighbours, which is the inverse of typicality."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS + 1, len(points)), algorithm="brute")
    spread: Floats = search.fit(points).kneighbors(points)[0].mean(axis=1)
    return spread
