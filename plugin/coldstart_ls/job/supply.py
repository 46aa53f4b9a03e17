"""The worker's side of the job: the features that exist, and a job running for the rest."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coldstart.features.store import FeatureStore
from coldstart.options import Options, fields_of
from coldstart_ls.context import Context
from coldstart_ls.job.order import Order, Source
from coldstart_ls.job.runner import JobRunner
from coldstart_ls.reading.tasks import Task, Tasks
from coldstart_ls.settings import ProjectSettings
from coldstart_ls.store import JobReport, ProjectStore


@dataclass(frozen=True)
class JobStatus:
    is_running: bool = False
    report: JobReport = field(default_factory=JobReport)
    features: str = "frozen"
    problems: Sequence[str] = ()


class Supply:
    def __init__(self, context: Context, store: ProjectStore) -> None:
        self.job = JobRunner()
        self.features = FeatureStore(store.features, Options())
        self.version: object = None
        """That of the features at the last update."""
        self.stage: object = None
        self.status = JobStatus()
        self.left_out: dict[int, str] = {}
        self._context, self._store = context, store
        self._recipe: object = None
        if not store.features.exists():
            self.job.prepare()
        report = JobReport.load(store.report_file)
        for failure in report.failures.values():  # People restart after putting something right.
            failure.retry_at = 0
        if report.failures:
            report.save(store.report_file)

    def has_news(self) -> bool:
        """Whether the job has ended or made more features. If not, `status` is renewed."""
        if not self.status.is_running:
            return False
        is_running = self.job.is_running
        if self.features.refresh().version != self.version or not is_running:
            return True
        self._describe(is_running)
        return False

    def update(self, tasks: Tasks, settings: ProjectSettings) -> None:
        options = Options(**fields_of(Options, settings))
        features = FeatureStore(self._store.features, options)
        recipe = (features.recipe, features.extras, settings.features, options.device)
        if recipe != self._recipe:
            self.features, self._recipe = features, recipe
        was_running = self.job.is_running  # First, so that all that a finished job wrote is seen.
        features = self.features.refresh()
        self.version, self.stage = features.version, features.stage
        failures = JobReport.load(self._store.report_file).failures
        self.left_out = {
            task.id: task.why_no_source or failures[task.key].reason
            for task in tasks.values()
            if not task.source or task.key in failures
        }
        pictured = [task for task in tasks.values() if task.source]
        wanted, keep = {task.key for task in pictured}, {task.key for task in tasks.values()}
        if tasks and not pictured:  # A slip in the labeling config must not cost the features.
            keep.update(features.keys)
        waiting = {key for key, one in failures.items() if one.retry_at > time.time()}
        is_due = (
            features.lacks(wanted - waiting)
            or (features.latest and features.latest.is_outgrown(wanted - failures.keys()))
            or not keep.issuperset(features.keys)
        )
        self.job.ensure(
            recipe,
            wanted,
            bool(is_due),
            lambda: self._order(pictured, keep - wanted, options, settings.features),
        )
        self._describe(was_running or self.job.is_running)

    def _describe(self, is_running: bool) -> None:
        current, report = self.features.current, JobReport.load(self._store.report_file)
        problems = [report.error, self.job.crash, *report.notices, current.note if current else ""]
        kind = "adapted" if current and current.is_adapted else "frozen"
        self.status = JobStatus(is_running, report, kind, problems)

    def _order(
        self, tasks: list[Task], also_keep: set[str], options: Options, features: str | None
    ) -> Order:
        """Labelled images come first. The rest are shuffled, so that any start is a fair sample."""
        shuffled = sorted(tasks, key=lambda task: task.id)
        random.Random(options.seed).shuffle(shuffled)
        shuffled.sort(key=lambda task: not task.annotations)
        sources = {t.key: Source(t.key, t.id, t.source or "", t.name) for t in shuffled}
        return Order(
            studio_url=self._context.studio.url,
            token=self._context.studio.token,
            root=self._store.root,
            files_root=self._context.files_root,
            options=options,
            features_file=Path(features) if features else None,
            sources=list(sources.values()),
            also_keep=list(also_keep),
        )
