"""A pool's scaled features, which selection and heads work in."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from coldstart.arrays import Floats, Rows
from coldstart.geometry import layout
from coldstart.geometry.density import density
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


class Candidates(NamedTuple):
    rows: Rows
    inputs: Floats
    reach: Floats
    density: Floats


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
    def candidates(self) -> Candidates:
        """A sample joined by the pool's furthest points, so that it misses no distant cluster."""
        rows = self.sample(CANDIDATES)
        if len(rows) < len(self.points):
            nearest = self.lengths - 2 * self.points @ self.points[0] + self.lengths[0]
            start, free = self.points[:1], np.arange(len(self.points)) > 0
            far = extend(self.points, self.lengths, nearest, start, free, FAR_CANDIDATES)
            rows = np.union1d(rows, far)
        inputs, reach = self._neighbourhood(rows)
        return Candidates(rows, inputs, reach, density(reach))

    @cached_property
    def landmarks(self) -> tuple[Rows, Floats]:
        """A sample of the rows, and their (x, y) under t-SNE."""
        rows = self.sample(LANDMARKS)
        return rows, layout.place(self.points[rows], self.seed)

    @cached_property
    def plane(self) -> Floats:
        """(n, 2) for a map."""
        return layout.spread(self.points, *self.landmarks)

    def _neighbourhood(self, rows: Rows) -> Neighbourhood:
        if len(new := rows[~self._known[rows]]):
            given = self.features[new] if self.as_in_paper else self.points[new]
            self._smoothed.inputs[new], self._smoothed.reach[new] = self.scaling.smooth(given)
            self._known[new] = True
        return Neighbourhood(self._smoothed.inputs[rows], self._smoothed.reach[rows])
