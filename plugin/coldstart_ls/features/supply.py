"""The worker's side of the job: the features that exist, and a job running for the rest."""

import random
import time
from collections.abc import Collection
from pathlib import Path

from coldstart.options import Options, fields_of
from coldstart_ls.client import Studio
from coldstart_ls.features.order import Item, Order
from coldstart_ls.features.runner import JobRunner
from coldstart_ls.features.tables import Tables
from coldstart_ls.reading.mirror import Task
from coldstart_ls.settings import ProjectSettings
from coldstart_ls.store import Failure, JobReport, ProjectStore


class Supply:
    def __init__(self, studio: Studio, store: ProjectStore) -> None:
        self.job = JobRunner()
        self.tables: Tables | None = None
        self.failures: dict[str, Failure] = {}
        self.left_out = 0
        self._studio, self._store = studio, store
        self._recipe: object = None
        self._seen: object = None

    def has_news(self) -> bool:
        if self.tables is None:
            return False
        self.tables.refresh()
        return self.tables.version != self._seen

    def update(self, tasks: Collection[Task], settings: ProjectSettings) -> Tables:
        options = Options(**fields_of(Options, settings))
        named = Tables(self._store, options)  # Reads nothing yet. Its folders name the recipe.
        recipe = (named.adapted.folder, options.pretext_tasks, settings.features)
        if self.tables is None or recipe != self._recipe:
            self.tables, self._recipe = named, recipe
        self.tables.refresh()
        self._seen = self.tables.version
        self.failures = JobReport.load(self._store.report_file).failures
        pictured = [task for task in tasks if task.source]
        self.left_out = len(tasks) - sum(task.key not in self.failures for task in pictured)
        waiting = {key for key, one in self.failures.items() if one.retry_at > time.time()}
        due = self.tables.missing(task.key for task in pictured) - waiting
        self.job.ensure(recipe, due, lambda: self._order(pictured, options, settings.features))
        return self.tables

    def _order(self, tasks: list[Task], options: Options, features: str | None) -> Order:
        """Shuffled, so that the first images embedded are a random sample."""
        shuffled = sorted(tasks, key=lambda task: task.id)
        random.Random(options.seed).shuffle(shuffled)
        items = {
            t.key: Item(t.key, t.id, t.source or "", t.name, bool(t.annotations)) for t in shuffled
        }
        return Order(
            studio_url=self._studio.url,
            token=self._studio.token,
            root=self._store.root,
            options=options,
            features_file=Path(features) if features else None,
            items=list(items.values()),
        )
