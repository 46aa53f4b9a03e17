"""The cold-start paper's k-means samplers: by the centre of each cluster, its edge, or both."""

import numpy as np

from coldstart.arrays import Rows
from coldstart.selection.clustering import MOST_POINTS, cluster
from coldstart.selection.situation import Situation


def closest(situation: Situation, count: int) -> Rows:
    return situation.planned(count, lambda size: _plan(situation, size, [1]))


def furthest(situation: Situation, count: int) -> Rows:
    return situation.planned(count, lambda size: _plan(situation, size, [-1]))


def closest_furthest(situation: Situation, count: int) -> Rows:
    return situation.planned(count, lambda size: _plan(situation, size, [1, -1]))


def _plan(situation: Situation, size: int, directions: list[int]) -> Rows:
    """With fewer clusters than picks, the clusters take turns."""
    rows = situation.space.sample(MOST_POINTS)
    wanted = situation.options.clusters or -(-size // len(directions))
    groups, distances = cluster(situation.space.points[rows], wanted, situation.options.seed)
    lines = [group[np.argsort(distances[group])][::way] for group in groups for way in directions]
    turns = np.concatenate([np.arange(len(line)) for line in lines])
    picks: Rows = rows[np.concatenate(lines)[np.argsort(turns, kind="stable")]]
    return picks
