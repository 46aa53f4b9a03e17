"""An annotator who always gives the true class, in front of the live service's own `Learner`."""

import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
from sklearn.model_selection import train_test_split

from coldstart.arrays import Floats, Rows
from coldstart.errors import InputError
from coldstart.evaluation.metrics import score
from coldstart.evaluation.timeline import Moment, Timeline
from coldstart.learner import Learner
from coldstart.options import Options
from coldstart.pool import Pool
from coldstart.selection import STRATEGIES

TEST_SHARE = 0.3


@dataclass(frozen=True)
class Labelled:
    """A pool with its true classes, in the order of the file names, which hides the classes."""

    pool: Pool
    classes: list[str]
    truth: Rows

    @classmethod
    def of(cls, pool: Pool, labels: Mapping[str, str]) -> "Labelled":
        rows = [row for row, path in enumerate(pool.paths) if path in labels]
        pool = pool.take(sorted(rows, key=lambda row: _name_order(pool.paths[row])))
        check_classes([labels[path] for path in pool.paths])
        classes, truth = np.unique([labels[path] for path in pool.paths], return_inverse=True)
        return cls(pool, classes.tolist(), truth)


@dataclass(frozen=True)
class Result:
    variant: str
    """The strategy, with whatever else sets the run apart."""
    budget: int
    seed: int
    scores: dict[str, float]
    picks: Rows
    """Rows of the labelled pool, in the order picked."""


class Trial:
    """One seed's split: picks come from 70% of the images, and scores from the other 30%."""

    def __init__(self, data: Labelled, options: Options, batch: int) -> None:
        self.data, self.options, self._batch = data, options, batch
        # A class of one image cannot be split, so it stays among the images to pick from.
        alone = np.bincount(data.truth)[data.truth] == 1
        rows = np.flatnonzero(~alone)
        tested = max(int(np.ceil(TEST_SHARE * len(rows))), len(np.unique(data.truth[rows])))
        pool, self.test = train_test_split(
            rows, test_size=tested, stratify=data.truth[rows], random_state=options.seed
        )
        self.pool = np.concatenate([pool, np.flatnonzero(alone)])
        part = data.pool.take(self.pool)
        self._blank = Learner(
            part.features, views=part.views, losses=part.losses, **options.model_dump()
        )
        self._blank.space.inputs(np.arange(len(self.pool)))  # Common to all, so not timed.

    def annotate(self, variant: str, budgets: Sequence[int], **changes: object) -> list[Result]:
        """Label up to each budget in turn, under the trial's options with `changes`."""
        # What the first call works out once, such as a t-SNE map, counts at every budget.
        once = max(self._time_first_pick(changes) - self._time_first_pick(changes), 0)
        learner, seconds, results = self._blank.copy(**changes), once, []
        for budget in sorted(budgets):
            if STRATEGIES[learner.options.strategy].plans_for_budget:
                learner, seconds = self._blank.copy(**changes), once
            learner.budget = budget
            while (left := min(budget, len(self.pool)) - len(learner.labels)) > 0:
                started = time.perf_counter()
                rows = learner.queue(min(self._batch, left))
                seconds += time.perf_counter() - started
                self._teach(learner, rows)
            results.append(self._result(variant, budget, learner, seconds))
        return results

    def annotate_at_once(self, variant: str, budget: int, timeline: Timeline) -> Result:
        """Pick from whatever features there are at each label. The final ones are scored."""
        picks: list[int] = []
        unaided = np.random.default_rng(self.options.seed).permutation(len(self.pool)).tolist()
        learners: dict[Moment | None, tuple[Learner, list[int]]] = {}
        while (left := min(budget, len(self.pool)) - len(picks)) > 0:
            moment, count = timeline.after(len(picks)), min(self._batch, left)
            if moment is timeline.moments[-1] and moment not in learners:
                learners = {moment: (self._blank.copy(), list(range(len(self.pool))))}
            elif moment and moment not in learners:
                learners = {moment: self._learner_at(moment)}
            found = []
            if moment:
                learner, rows = learners[moment]
                learner.budget, taken = budget, set(picks)
                learner.teach({at: self._class(r) for at, r in enumerate(rows) if r in taken})
                found = [rows[at] for at in learner.queue(count)]
            picks += found or [next(row for row in unaided if row not in picks)]
        return self.retrain(variant, self.pool[picks], budget)

    def retrain(self, variant: str, picks: Rows, budget: int, **changes: object) -> Result:
        """Score another head on the same picks."""
        return self._result(variant, budget, self.taught(picks, **changes), 0.0)

    def taught(self, picks: Rows, **changes: object) -> Learner:
        learner, order = self._blank.copy(**changes), np.argsort(self.pool)
        self._teach(learner, order[np.searchsorted(self.pool, picks, sorter=order)].tolist())
        return learner

    def _learner_at(self, moment: Moment) -> tuple[Learner, list[int]]:
        """Over the images to pick from that have features by then, and the rows of those."""
        keys, places = self.data.pool.keys or [], {key: at for at, key in enumerate(moment.keys)}
        rows = {row: places[keys[at]] for row, at in enumerate(self.pool) if keys[at] in places}
        options = self.options.model_dump()
        if self.options.pretext_tasks:  # As in a project, nobody waits for a pretext task.
            options["strategy"] = Options().strategy
        return Learner(moment.features[list(rows.values())], **options), list(rows)

    def _time_first_pick(self, changes: Mapping[str, object]) -> float:
        started = time.perf_counter()
        self._blank.copy(**changes).queue(1)
        return time.perf_counter() - started

    def _teach(self, learner: Learner, rows: Sequence[int]) -> None:
        learner.teach({row: self._class(row) for row in rows})

    def _class(self, row: int) -> str:
        return str(self.data.classes[self.data.truth[self.pool[row]]])

    def _result(self, variant: str, budget: int, learner: Learner, seconds: float) -> Result:
        data = self.data
        probabilities: Floats = np.zeros((len(self.test), len(data.classes)))
        seen = np.searchsorted(data.classes, learner.classes)
        probabilities[:, seen] = learner.predict_proba(data.pool.features[self.test])
        scores = score(data.truth[self.test], probabilities)
        scores |= {"classes_found": len(seen), "selection_seconds": seconds}
        return Result(variant, budget, self.options.seed, scores, self.pool[list(learner.labels)])


def check_classes(labels: Sequence[str]) -> None:
    if sum(count > 1 for count in Counter(labels).values()) < 2:
        raise InputError(
            "A benchmark needs at least two classes with two or more images each. "
            "Put each class in a subfolder, or pass --labels FILE.csv."
        )


def _name_order(path: str) -> tuple[list[int | str], str]:
    parts = re.split(r"([0-9]+)", PurePosixPath(path).name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path
