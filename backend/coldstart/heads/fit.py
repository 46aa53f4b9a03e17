"""The heads fitted to one set of labels. Each is worked out when it is first needed."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from coldstart.arrays import Floats, Mask, Rows
from coldstart.errors import NotTrainedError
from coldstart.geometry.space import Space
from coldstart.heads.calibration import Calibration, calibrate, hold_out
from coldstart.heads.head import Head
from coldstart.heads.labels import Label, names_of
from coldstart.heads.soup import fit_heads

POOL_SAMPLE = 4000


class Fit:
    def __init__(
        self, space: Space, labels: Mapping[int, Label], member: str, views: Floats | None
    ) -> None:
        # Sorted, so that the head depends on the labels and not on the order they came in.
        self.rows: Rows = np.array(sorted(labels), dtype=np.intp)
        self.labels = [labels[row] for row in self.rows.tolist()]
        self.classes = sorted({name for label in self.labels for name in names_of(label)})
        self._space, self._member, self._views = space, member, views

    @cached_property
    def soup(self) -> Head:
        if not self.labels:
            raise NotTrainedError("There is no label to learn from yet. Call teach first.")
        return self._fit(np.ones((1, len(self.rows)), bool))[0]

    @cached_property
    def calibration(self) -> Calibration:
        inputs = self._space.inputs(self.rows)
        return calibrate(hold_out(inputs, self.labels, self._fit), inputs, self.pool_sample)

    @cached_property
    def head(self) -> Head:
        """The soup, calibrated."""
        return self.soup.scaled(self.calibration.scale)

    @property
    def pool_sample(self) -> Floats:
        return self._space.inputs(self._space.sample(POOL_SAMPLE))

    def _fit(self, subsets: Mask) -> list[Head]:
        rows = self.rows
        inputs = self._space.inputs(rows) if self._views is None else self._views[rows]
        return fit_heads(inputs, self.labels, subsets, self._member)
