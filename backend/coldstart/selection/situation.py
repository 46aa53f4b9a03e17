"""All that a strategy may know when it picks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coldstart.arrays import Floats, Mask, Rows
from coldstart.geometry.space import Space
from coldstart.heads.fit import Fit
from coldstart.options import Options
from coldstart.selection.coverage import Coverage


@dataclass(frozen=True)
class Situation:
    space: Space
    fit: Fit
    options: Options
    budget: int
    taken: Rows
    """Labelled rows, and rows that are out with an annotator or were skipped."""
    free: Mask
    losses: Floats | None
    plans: dict[int, Rows]
    coverages: dict[bool, Coverage]

    @property
    def labelled(self) -> Rows:
        return self.fit.rows

    @property
    def has_head(self) -> bool:
        """A head tells nothing until two classes have been seen."""
        return len(self.fit.classes) > 1

    def coverage(self, rows: Rows | None) -> Coverage:
        """Of the whole pool, or of the one sample of it that the strategy uses."""
        if (rows is None) not in self.coverages:
            self.coverages[rows is None] = Coverage(self.space.points, rows)
        return self.coverages[rows is None]

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.options.seed)

    def planned(self, count: int, plan: Callable[[int], Rows]) -> Rows:
        """What is left of a list that is made once for the whole budget."""
        size = min(max(self.budget, count), len(self.free))
        if size not in self.plans:
            self.plans[size] = plan(size)
        return self.plans[size]
