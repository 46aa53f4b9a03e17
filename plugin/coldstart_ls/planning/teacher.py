"""Keeping a project's model and its count of labels in step with the annotations."""

import time
from collections.abc import Collection

from coldstart_ls.features.tables import Tables
from coldstart_ls.planning.model import Learning, Model, Snapshot, labels_of
from coldstart_ls.planning.plan import Tally
from coldstart_ls.reading.label_config import Form
from coldstart_ls.reading.mirror import Mirror
from coldstart_ls.settings import ProjectSettings

PAUSE_SECONDS = 120
"""Annotators who add no label for this long have paused."""


class Teacher:
    def __init__(self, mirror: Mirror) -> None:
        self.learning: Learning | None = None
        self.snapshot = Snapshot()
        self.tally = Tally(frozenset(), 0, 0, review=False)
        self._mirror = mirror
        self._inputs: object = None
        self._changed_at = time.monotonic()

    @property
    def is_paused(self) -> bool:
        return time.monotonic() - self._changed_at > PAUSE_SECONDS

    def update(
        self, form: Form, settings: ProjectSettings, tables: Tables, audit: Collection[int]
    ) -> None:
        """Labels of the `audit` sample teach the head, but do not count against the budget."""
        tasks = self._mirror.tasks.values()
        labels = labels_of(tasks, form)
        labelled = frozenset(labels[form.questions[0]])
        used, budget = len(labelled.difference(audit)), settings.budget_of(len(tasks))
        self.tally = Tally(labelled, used, budget, settings.after_budget == "review")

        inputs = (tables.version, self._mirror.images_changed, form, settings)
        if inputs != self._inputs:
            embedded = tables.has_any(task.key for task in tasks)
            self.learning = Learning(tasks, form, settings, budget, tables) if embedded else None
            self._inputs = inputs
        model = self.learning.teach(labels) if self.learning else Model()
        if model.version != self.snapshot.model.version:
            self._changed_at = time.monotonic()
        prefill = None if self.tally.is_spent else settings.prefill
        self.snapshot = Snapshot(model, prefill, frozenset(audit))
