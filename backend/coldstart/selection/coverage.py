"""How far each candidate is from the images taken so far, kept up as labels arrive."""

import numpy as np

from coldstart.arrays import Floats, Rows
from coldstart.geometry.distances import shrink, squared_lengths


class Coverage:
    def __init__(self, pool: Floats, rows: Rows | None) -> None:
        """The candidates are `rows` of the pool, or all of it."""
        is_all = rows is None or len(rows) == len(pool)
        self.rows = np.arange(len(pool)) if rows is None else rows
        self.points = pool if is_all else pool[self.rows]
        self.lengths = squared_lengths(self.points)
        self._pool = pool
        unreached = np.full(len(self.rows), np.inf, np.float32)
        self._kept: tuple[Rows, Floats] = np.empty(0, np.intp), unreached

    def nearest(self, labelled: Rows, taken: Rows) -> Floats:
        """A new array of squared distances to the closest of `taken`, which holds `labelled`."""
        counted, nearest = self._kept
        if not np.isin(counted, labelled).all():
            counted, nearest = counted[:0], np.full_like(nearest, np.inf)
        nearest = self._with(nearest, np.setdiff1d(labelled, counted))
        self._kept = labelled, nearest
        return self._with(nearest, np.setdiff1d(taken, labelled))

    def _with(self, nearest: Floats, more: Rows) -> Floats:
        nearest = nearest.copy()
        shrink(nearest, self.points, self.lengths, self._pool[more])
        return nearest
