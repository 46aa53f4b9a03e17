"""Features and labels in, a queue and predictions out."""

import copy
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coldstart.arrays import Floats, Rows
from coldstart.errors import InputError
from coldstart.geometry.space import Space
from coldstart.heads.fit import Fit
from coldstart.heads.labels import Label, as_label
from coldstart.options import Options
from coldstart.selection import STRATEGIES, fps
from coldstart.selection.coverage import Coverage
from coldstart.selection.situation import Situation
from coldstart.validation import as_matrix, check_count, check_finite


class Learner:
    """Learns from a pool of (images, width) features, which it scales itself.

    `settings` are those of `Options`, such as `strategy` and `seed`. `budget` matters to the
    strategies that plan ahead. `views` and `losses` are a `Pool`'s.
    """

    def __init__(
        self,
        features: ArrayLike,
        *,
        budget: int = 100,
        views: Floats | None = None,
        losses: Floats | None = None,
        **settings: Any,
    ) -> None:
        self.options, self.budget = Options.of(settings), budget
        matrix, as_in_paper = as_matrix(features), self.options.preset == "paper"
        check_count(budget)
        if any(given is not None and len(given) != len(matrix) for given in (views, losses)):
            raise InputError("views and losses need one row for each row of the features.")
        self.space = Space(matrix, self.options.seed, as_in_paper)
        self._views = views if as_in_paper else None
        self._losses = None if losses is None else np.reshape(losses, (len(matrix), -1))
        self._plans: dict[int, Rows] = {}
        self._coverages: dict[bool, Coverage] = {}
        self._set_labels({})

    @property
    def labels(self) -> dict[int, Label]:
        """By row, in the order first taught."""
        return dict(self._labels)

    @property
    def classes(self) -> list[str]:
        """The classes seen so far, in the order of `predict_proba`'s columns."""
        return list(self.fit.classes)

    def teach(self, labels: Mapping[int, str | Collection[str]]) -> None:
        """Add or correct labels. A list of names marks an image with several classes."""
        self._check_rows(labels)
        taught = self._labels | {int(row): as_label(label) for row, label in labels.items()}
        if taught != self._labels:
            self._set_labels(taught)

    def forget(self, rows: Iterable[int]) -> None:
        if gone := self._labels.keys() & set(rows):
            self._set_labels({row: one for row, one in self._labels.items() if row not in gone})

    def queue(
        self, count: int, pending: Collection[int] = (), excluded: Collection[int] = ()
    ) -> list[int]:
        """Up to `count` unlabelled rows, best first.

        `pending` rows are out with an annotator, or were skipped. They are not picked, and
        neither are their look-alikes. `excluded` rows are only not picked.
        """
        check_count(count)
        picks: list[int] = []
        for pick in (STRATEGIES[self.options.strategy].pick, fps.plain):
            situation = self._situation([*pending, *picks], excluded)
            if wanted := min(count - len(picks), int(situation.free.sum())):
                rows = pick(situation, wanted)
                picks += list(dict.fromkeys(rows[situation.free[rows]].tolist()))[:wanted]
        return picks

    def least_confident(self, count: int, pending: Collection[int] = ()) -> list[int]:
        """Unlabelled rows in the order that a reviewer should check their predictions."""
        rows, head = np.flatnonzero(self._situation(pending).free), self.fit.head
        confidence = head.confidence(head.probabilities(self.space.inputs(rows)))
        return [int(row) for row in rows[np.argsort(confidence, kind="stable")[:count]]]

    def predict_proba(self, features: ArrayLike | None = None) -> Floats:
        """(images, classes) calibrated probabilities, for the pool if no features are given."""
        if features is None:
            rows = np.arange(len(self.space.points))
            return self.fit.head.probabilities(self.space.inputs(rows))
        matrix, width = as_matrix(features), self.space.features.shape[1]
        if matrix.shape[1] != width:
            raise InputError(
                f"These features have {matrix.shape[1]} columns and the pool's have {width}. "
                "Embed both with the same encoder."
            )
        check_finite(matrix)
        return self.fit.head.probabilities(self.space.scaling.inputs(matrix))

    def predict(self, features: ArrayLike | None = None) -> list[Label]:
        return self.fit.head.decide(self.predict_proba(features))

    def classify(self, rows: Collection[int]) -> tuple[list[Label], list[float]]:
        """The predicted label of some of the pool's rows, and the confidence in each."""
        head = self.fit.head
        probabilities = head.probabilities(self.space.inputs(np.fromiter(rows, np.intp)))
        return head.decide(probabilities), head.confidence(probabilities).tolist()

    def copy(self, **settings: Any) -> "Learner":
        """A learner that shares this one's scaled pool, under another `strategy` or `head`."""
        twin = copy.copy(self)
        twin._plans, twin._coverages = {}, {}
        if settings:
            twin.options = Options.of(self.options.model_dump() | settings)
            twin._set_labels(self._labels)
        return twin

    def _set_labels(self, labels: dict[int, Label]) -> None:
        self._labels = labels
        self.fit = Fit(self.space, labels, self.options.head, self._views)

    def _check_rows(self, rows: Iterable[object]) -> None:
        size = len(self.space.points)
        for row in rows:
            if not isinstance(row, Integral) or not 0 <= int(row) < size:
                raise InputError(
                    f"{row!r} is not a row of the pool. Rows run from 0 to {size - 1}."
                )

    def _situation(self, pending: Collection[int], excluded: Collection[int] = ()) -> Situation:
        self._check_rows([*pending, *excluded])
        taken = np.union1d(self.fit.rows, np.fromiter(pending, np.intp))
        free = np.ones(len(self.space.points), bool)
        free[taken] = free[list(excluded)] = False
        return Situation(
            self.space,
            self.fit,
            self.options,
            self.budget,
            taken,
            free,
            self._losses,
            self._plans,
            self._coverages,
        )


def select(features: ArrayLike, budget: int, **settings: Any) -> list[int]:
    """The rows to label when there is no label yet, best first. `settings` are `Learner`'s."""
    return Learner(features, budget=budget, **settings).queue(budget)
