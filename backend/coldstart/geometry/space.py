"""A pool's scaled features, which selection and heads work in."""

from functools import cached_property

import numpy as np

from coldstart.arrays import Floats, Rows, blocks
from coldstart.geometry.distances import squared_lengths
from coldstart.geometry.furthest import extend
from coldstart.geometry.scaling import Neighbourhood, Scaling, principal_axes
from coldstart.validation import check_finite

ANCHORS = 6144
"""Images that the axes are fitted on and that neighbours are drawn from."""
CANDIDATES = 30_000
"""Images that the adaptive strategy weighs. A larger pool is sampled."""
FAR_CANDIDATES = 100
LANDMARKS = 3000
"""Images that t-SNE places. The others are drawn beside their nearest landmarks."""


class Space:
    """Everything is worked out once, when it is first needed."""

    points: Floats
    """(n, d): where distances are measured."""

    def __init__(self, features: Floats, seed: int, as_in_paper: bool = False) -> None:
        self.features, self.seed, self.as_in_paper = features, seed, as_in_paper
        fitted = np.asarray(features[self.sample(ANCHORS)], np.float64)
        check_finite(fitted)
        centre = fitted.mean(axis=0)
        if as_in_paper:
            self.scaling = Scaling()
            centre, deviation = features.mean(axis=0), features.std(axis=0)
            self.points = ((features - centre) / np.where(deviation, deviation, 1)).astype(
                np.float32
            )
        else:
            axes = principal_axes(fitted - centre, seed)
            self.points = Scaling(centre.astype(np.float32), axes).project(features)
            anchors = self.points[self.sample(ANCHORS)]
            self.scaling = Scaling(centre.astype(np.float32), axes, anchors)
        self.lengths = squared_lengths(self.points)
        check_finite(self.lengths)
        self._known = np.zeros(len(features), bool)
        width = features.shape[1] if as_in_paper else self.points.shape[1]
        self._smoothed = Neighbourhood(
            np.empty((len(features), width), np.float32), np.empty(len(features), np.float32)
        )

    def sample(self, count: int) -> Rows:
        """Sorted rows: all of them if there are few, else a seeded sample."""
        if len(self.features) <= count:
            return np.arange(len(self.features))
        random = np.random.default_rng([self.seed, count])
        return np.sort(random.choice(len(self.features), count, replace=False))

    def inputs(self, rows: Rows) -> Floats:
        """What a head reads for these rows of the pool."""
        return self._neighbourhood(rows).inputs

    @cached_property
    def candidates(self) -> tuple[Rows, Neighbourhood]:
        """A sample joined by the pool's furthest points, so that it misses no distant cluster."""
        rows = self.sample(CANDIDATES)
        if len(rows) < len(self.points):
            nearest = self.lengths - 2 * self.points @ self.points[0] + self.lengths[0]
            start, free = self.points[:1], np.arange(len(self.points)) > 0
            far = extend(self.points, self.lengths, nearest, start, free, FAR_CANDIDATES)
            rows = np.union1d(rows, far)
        return rows, self._neighbourhood(rows)

    @cached_property
    def landmarks(self) -> tuple[Rows, Floats]:
        """A sample of the rows, and their (x, y) under t-SNE."""
        from sklearn.manifold import TSNE

        rows = self.sample(LANDMARKS)
        points = np.pad(self.points[rows], ((0, 0), (0, 1)))
        if len(rows) < 10 or not np.ptp(points[:, 0]):
            return rows, points[:, :2]
        start = points[:, :2] / points[:, 0].std() * 1e-4
        start += np.random.default_rng(self.seed).normal(0, 1e-6, start.shape)
        tsne = TSNE(perplexity=min(30, len(rows) / 4), max_iter=500, init=start, angle=0.7)
        return rows, tsne.fit_transform(points)

    @cached_property
    def plane(self) -> Floats:
        """(n, 2) for a map."""
        rows, placed = self.landmarks
        plane, marks = np.empty((len(self.points), 2), np.float32), self.points[rows]
        for block in blocks(len(self.points), len(rows)) if len(rows) < len(plane) else ():
            closeness = self.points[block] @ marks.T - self.lengths[rows] / 2
            nearest = placed[np.argpartition(closeness, -5, axis=1)[:, -5:]]
            # The median keeps to one cluster; the mean keeps points from landing on each other.
            plane[block] = 0.9 * np.median(nearest, axis=1) + 0.1 * nearest.mean(axis=1)
        plane[rows] = placed
        return plane

    def _neighbourhood(self, rows: Rows) -> Neighbourhood:
        if len(new := rows[~self._known[rows]]):
            given = self.features[new] if self.as_in_paper else self.points[new]
            self._smoothed.inputs[new], self._smoothed.reach[new] = self.scaling.smooth(given)
            self._known[new] = True
        return Neighbourhood(self._smoothed.inputs[rows], self._smoothed.reach[rows])
