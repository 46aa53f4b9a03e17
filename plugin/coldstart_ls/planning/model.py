"""A project's learner, and the frozen copy of its heads that answers requests."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from coldstart.files import digest
from coldstart.heads.labels import Label
from coldstart.learner import Learner
from coldstart.options import Options, fields_of
from coldstart_ls.client import Json
from coldstart_ls.features.tables import Tables
from coldstart_ls.reading.label_config import Form, Question
from coldstart_ls.reading.mirror import Task
from coldstart_ls.reading.rows import VERSION_PREFIX

CONFIDENT = 0.7
THRESHOLDS = {"always": 0.0, "confident": CONFIDENT, "never": 2.0}


class Answer(NamedTuple):
    result: list[Json]
    confidence: float


@dataclass(frozen=True)
class Model:
    """Never changed once made, so request threads read it without a lock."""

    version: str = VERSION_PREFIX + "untrained"
    learners: Mapping[Question, Learner] = field(default_factory=dict)
    """Copies of those that have seen two classes or more."""
    rows: Mapping[int, int] = field(default_factory=dict)
    """Each task's row in the learners' pool; `ids` is the reverse."""
    ids: Sequence[int] = ()
    pool_version: str = ""
    leader: Learner | None = None
    """A copy of the learner that steers the queue."""

    def answers(self, tasks: Sequence[int], prefill: str = "always") -> dict[int, Answer]:
        """Pre-annotations for those of `tasks` that have one under the `prefill` rule."""
        known = [task for task in tasks if task in self.rows]
        if not known:
            return {}
        rows = [self.rows[task] for task in known]
        found: dict[int, Answer] = {}
        for question, learner in self.learners.items():
            for task, label, confidence in zip(known, *learner.classify(rows), strict=True):
                if confidence >= THRESHOLDS[prefill]:
                    result, lowest = found.get(task, Answer([], 1.0))
                    region = question.region(label, confidence)
                    found[task] = Answer([*result, region], min(lowest, region["score"]))
        return found


@dataclass(frozen=True)
class Snapshot:
    """The model as the label stream sees it. `prefill` is None once the budget is spent."""

    model: Model = field(default_factory=Model)
    prefill: str | None = None
    audit: frozenset[int] = frozenset()

    @property
    def version(self) -> str:
        """While the budget runs it differs from every pushed row's, so that Label Studio asks
        /predict for each task that it serves. That is how the backend learns who holds what.
        """
        return f"{self.model.version}-{self.prefill}" if self.prefill else self.model.version

    def answers(self, tasks: Sequence[int]) -> dict[int, Answer]:
        """An audit task gets none, since a suggestion would bias the label that checks it."""
        shown = [task for task in tasks if task not in self.audit]
        return self.model.answers(shown, self.prefill or "always")


def labels_of(tasks: Collection[Task], form: Form) -> dict[Question, dict[int, Label]]:
    """Each question's labels by task id, in the order in which they were first given."""
    annotated = [task for task in tasks if task.annotations]
    annotated.sort(key=lambda task: min(annotation["id"] for annotation in task.annotations))
    return {
        question: {t.id: label for t in annotated if (label := question.answer(t.annotations))}
        for question in form.questions
    }


class Learning:
    """One learner for each question, over the tasks that have features."""

    def __init__(
        self, tasks: Collection[Task], form: Form, options: Options, budget: int, tables: Tables
    ) -> None:
        table = tables.active
        pool = sorted((task for task in tasks if task.key in table.rows), key=lambda task: task.id)
        keys = [task.key for task in pool]
        self.ids = [task.id for task in pool]
        self.rows = {task: row for row, task in enumerate(self.ids)}
        features = np.stack([table.rows[key] for key in keys])
        views, losses = tables.views_of(keys), tables.losses_of(keys)
        settings = fields_of(Options, options)
        if options.pretext_tasks and losses is None:
            settings["strategy"] = Options().strategy  # Nobody waits for the pretext task.
        self.leader = Learner(features, budget=budget, views=views, losses=losses, **settings)
        self.learners = {question: self.leader.copy() for question in form.questions}
        self.learners[form.questions[0]] = self.leader
        self._name = digest(
            table.folder.name, self.ids, keys, options.head, options.seed, views is None
        )

    def teach(self, labels: Mapping[Question, Mapping[int, Label]]) -> Model:
        for question, learner in self.learners.items():
            given = {self.rows[t]: label for t, label in labels[question].items() if t in self.rows}
            learner.forget(learner.labels.keys() - given.keys())
            learner.teach(given)
        taught = [(q.name, q.image, sorted(one.labels.items())) for q, one in self.learners.items()]
        # With one class seen, every image would get it at full confidence.
        heads = {q: one for q, one in self.learners.items() if len(one.classes) > 1}
        for learner in heads.values():
            learner.classify([0])  # Trains and calibrates now, not in a request.
        return Model(
            VERSION_PREFIX + digest(self._name, taught)[:8],
            {question: learner.copy() for question, learner in heads.items()},
            self.rows,
            self.ids,
            self._name,
            self.leader.copy(),
        )

    def queue(self, count: int, pending: Collection[int], review: bool) -> list[int]:
        """Task ids, best first. `pending` tasks have no label and must not be served again."""
        rows = [self.rows[task] for task in pending if task in self.rows]
        reviewing = review and len(self.leader.classes) > 1
        pick = self.leader.least_confident if reviewing else self.leader.queue
        return [self.ids[row] for row in pick(count, pending=rows)]
