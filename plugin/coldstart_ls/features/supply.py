"""The worker's side of the job: the features that exist, and a job running for the rest."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coldstart.options import Options, fields_of
from coldstart_ls.client import Studio
from coldstart_ls.features.order import Item, Order
from coldstart_ls.features.runner import JobRunner
from coldstart_ls.features.tables import Tables
from coldstart_ls.reading.tasks import Task, Tasks
from coldstart_ls.settings import ProjectSettings
from coldstart_ls.store import Adaptation, JobReport, ProjectStore


@dataclass(frozen=True)
class JobStatus:
    is_running: bool = False
    report: JobReport = field(default_factory=JobReport)
    features: str = "frozen"
    problems: Sequence[str] = ()


class Supply:
    def __init__(self, studio: Studio, store: ProjectStore) -> None:
        self.job = JobRunner()
        self.tables = Tables(store, Options())
        self.version: object = None
        """That of the tables at the last update."""
        self.status = JobStatus()
        self.left_out: dict[int, str] = {}
        self._studio, self._store = studio, store
        self._recipe: object = None

    def has_news(self) -> bool:
        """Whether the job has ended or made more features. If not, `status` is renewed."""
        if not self.status.is_running:
            return False
        is_running = self.job.is_running
        self.tables.refresh()
        if self.tables.version != self.version or not is_running:
            return True
        self._describe(is_running)
        return False

    def update(self, tasks: Tasks, settings: ProjectSettings) -> None:
        options = Options(**fields_of(Options, settings))
        named = Tables(self._store, options)  # Reads nothing yet. Its folders name the recipe.
        recipe = (named.adapted.folder, options.pretext_tasks, settings.features)
        if recipe != self._recipe:
            self.tables, self._recipe = named, recipe
        was_running = self.job.is_running  # First, so that all that a finished job wrote is seen.
        self.tables.refresh()
        self.version = self.tables.version
        failures = JobReport.load(self._store.report_file).failures
        self.left_out = {
            task.id: task.why_no_source or failures[task.key].reason
            for task in tasks.values()
            if not task.source or task.key in failures
        }
        pictured = [task for task in tasks.values() if task.source]
        waiting = {key for key, one in failures.items() if one.retry_at > time.time()}
        due = self.tables.missing(task.key for task in pictured) - waiting
        self.job.ensure(recipe, due, lambda: self._order(pictured, options, settings.features))
        self._describe(was_running or self.job.is_running)

    def _describe(self, is_running: bool) -> None:
        tables, report = self.tables, JobReport.load(self._store.report_file)
        notes = Adaptation.load(tables.adaptation_file).notes.values()
        features = "adapted" if tables.active is tables.adapted else "frozen"
        self.status = JobStatus(
            is_running, report, features, [report.error, self.job.crash, *notes]
        )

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
