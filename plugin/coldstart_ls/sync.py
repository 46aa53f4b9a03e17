"""One project: compare Label Studio with what it should hold, and write the difference."""

import random
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from coldstart.options import Options, fields_of
from coldstart_ls import ranks, upkeep
from coldstart_ls.context import Context
from coldstart_ls.job.order import Item, Order
from coldstart_ls.job.runner import JobRunner
from coldstart_ls.label_config import Form, Json, parse_form
from coldstart_ls.link import Link
from coldstart_ls.mirror import Mirror
from coldstart_ls.model import Learning, Model, Snapshot, labels_of
from coldstart_ls.plan import UNSEEN_HOLDERS, Tally, grant, pick_stop, plan_queue, standing_order
from coldstart_ls.queue import Queue, write_queue
from coldstart_ls.settings import ProjectSettings
from coldstart_ls.signals import Signals
from coldstart_ls.store import JobReport, ProjectStore, State
from coldstart_ls.tables import Tables
from coldstart_ls.wiring import Wiring, release_locks
from coldstart_ls.writer import Writer

PAUSE_SECONDS = 120
"""Annotators who add no label for this long have paused."""


class ProjectSync:
    def __init__(self, context: Context, store: ProjectStore, signals: Signals) -> None:
        self.store, self.state = store, State.load(store.state_file)
        self.mirror = Mirror(context.studio, store.project_id)
        self.wiring = Wiring(context.studio, store.project_id, self.state, self.save)
        self.writer = Writer(context.studio, store.project_id, self.state, self.save)
        self.link = Link(context, self.wiring, self.state, signals)
        self.job = JobRunner()
        self.form = Form("", ())
        self.left_out = 0
        self.published = ""
        """The model version that the pre-annotations have caught up with."""
        self.snapshot = Snapshot()
        self.tables: Tables | None = None
        self.learning: Learning | None = None
        self.tally = Tally(frozenset(), 0, 0, review=False)
        self.order: list[int] = []
        self.order_problem: str | None = None
        self._context, self._signals = context, signals
        self._recipe: object = None
        self._features: object = None
        self._inputs: object = None
        self._written: tuple[object, object] = (None, None)
        self._changed_at = time.monotonic()
        self._disagreements = 0

    def save(self) -> None:
        self.state.save(self.store.state_file)

    def has_new_features(self) -> bool:
        return self.tables is not None and self.tables.refresh() != self._features

    def step(self, project: Json) -> Iterator[bool]:
        """Do the urgent work. Returns the slow work, which may be dropped at any write."""
        form, settings = parse_form(project["label_config"]), self.link.settings
        self.form = form
        self._read(project, form)
        tables = self._run_job(settings)
        self._learn(form, settings, tables)
        self._write_queue(project, settings, tables)
        tasks, has_head = self.mirror.tasks, bool(self.snapshot.model.learners)
        now = self._context.studio.clock
        sweep = upkeep.sweep(tasks, self.writer, now, has_head or self.learning is None)
        return chain(self._publish(), sweep)

    def release(self, project: Json, pre_annotations: bool) -> Iterator[None]:
        """Give the project back."""
        self.job.stop()
        self.mirror.invalidate()
        self.mirror.refresh(project, self.form)
        return self.wiring.undo(project, self.mirror.tasks, self.writer, pre_annotations)

    def _read(self, project: Json, form: Form) -> None:
        signals, state = self._signals, self.state
        # The totals were read a moment before the tasks, so one disagreement proves nothing.
        if signals.read_everything or self._disagreements > 1:
            signals.read_everything, self._disagreements = False, 0
            self.mirror.invalidate()
        self.mirror.refresh(project, form)
        self._disagreements = 0 if self.mirror.agrees_with(project) else self._disagreements + 1

        tasks = self.mirror.tasks
        served = [signals.served.popleft() for _ in range(len(signals.served))]
        if self._written == (None, None):  # Nobody said what was served while we were away.
            served += standing_order(tasks)[:UNSEEN_HOLDERS]
        # The Data Manager asks for predictions too, but only for tasks that have none.
        served = [t for t in served if t in tasks and (not self.order or tasks[t].was_queued)]
        while signals.requests:
            grant(signals.requests.popleft(), state, tasks, self.snapshot.model.rows)
        for chosen, more in ((state.in_hand, served), (state.promoted, [])):
            chosen[:] = [t for t in dict.fromkeys(chosen + more) if t in tasks and tasks[t].is_open]
        if signals.publish:
            signals.publish, state.publish = False, True
        self.save()

    def _run_job(self, settings: ProjectSettings) -> Tables:
        options = Options(**fields_of(Options, settings))
        tables = Tables(self.store, options)
        recipe = (tables.adapted.folder, options.pretext_tasks, settings.features)
        if self.tables is None or recipe != self._recipe:
            self.tables, self._recipe = tables, recipe
        self._features = self.tables.refresh()
        tasks = [task for task in self.mirror.tasks.values() if task.source]
        failures = JobReport.load(self.store.report_file).failures
        self.left_out = len(self.mirror.tasks) - sum(task.key not in failures for task in tasks)
        waiting = {key for key, failure in failures.items() if failure.retry_at > time.time()}

        def make_order() -> Order:
            ordered = sorted(tasks, key=lambda task: task.id)
            random.Random(settings.seed).shuffle(ordered)
            items = {
                t.key: Item(t.key, t.id, t.source or "", t.name, bool(t.annotations))
                for t in ordered
            }
            return Order(
                studio_url=self._context.studio.url,
                token=self._context.studio.token,
                root=self.store.root,
                options=options,
                features_file=Path(settings.features) if settings.features else None,
                items=list(items.values()),
            )

        self.job.ensure(recipe, self.tables.missing(t.key for t in tasks) - waiting, make_order)
        return self.tables

    def _learn(self, form: Form, settings: ProjectSettings, tables: Tables) -> None:
        tasks = self.mirror.tasks.values()
        labels = labels_of(tasks, form)
        labelled = frozenset(labels[form.questions[0]])
        used = len(labelled.difference(self.state.audit))
        budget = settings.budget_of(len(tasks))
        self.tally = Tally(labelled, used, budget, settings.after_budget == "review")

        inputs = (self._features, self.mirror.images_changed, form, settings)
        if inputs != self._inputs:
            embedded = any(task.key in tables.active.rows for task in tasks)
            self.learning = Learning(tasks, form, settings, budget, tables) if embedded else None
            self._inputs = inputs
        model = self.learning.teach(labels) if self.learning else Model()
        if model.version != self.snapshot.model.version:
            self._changed_at = time.monotonic()
        prefill = None if self.tally.is_spent else settings.prefill
        self.snapshot = Snapshot(model, prefill, frozenset(self.state.audit))

    @property
    def _is_paused(self) -> bool:
        return time.monotonic() - self._changed_at > PAUSE_SECONDS

    def _write_queue(self, project: Json, settings: ProjectSettings, tables: Tables) -> None:
        tasks, snapshot = self.mirror.tasks, self.snapshot
        basis = (tables.stage, settings, self.tally.is_spent, self.learning is None)
        version = snapshot.model.version
        rewrite = basis != self._written[0] or (self._is_paused and version != self._written[1])
        sees_holders = project["show_collab_predictions"]
        order = plan_queue(tasks, self.learning, self.tally, self.state, rewrite, sees_holders)
        if (
            not order
            and not self.learning
            and not self.tally.is_spent
            and not standing_order(tasks)
        ):
            return
        left_out = JobReport.load(self.store.report_file).failures
        stop = pick_stop(tasks, order, self.state.in_hand, left_out)
        self.order_problem = self.wiring.ensure_order(project, self.link.title)
        everywhere = rewrite or not snapshot.model.learners
        write_queue(
            Queue(order, stop, self.link.title),
            tasks,
            self.writer,
            snapshot.answers,
            len(order) if everywhere else ranks.FRONT,
            self._was_just_served,
        )
        release_locks(tasks, stop, self.state, self.writer, project["maximum_annotations"])
        self.wiring.ensure_tab()
        self.order = order
        if rewrite:
            self._written = (basis, version)

    def _was_just_served(self, task: int) -> bool:
        if served := task in tuple(self._signals.served):
            self._signals.wake.set()
        return served

    def _publish(self) -> Iterator[bool]:
        tally, model = self.tally, self.snapshot.model
        if not (tally.is_spent or self.state.publish) or not self.learning:
            return
        replace = "none" if tally.review and not self._is_paused else "changed"
        hidden = tally.labelled | self.snapshot.audit
        tasks = self.mirror.tasks
        remaining = [t.id for t in tasks.values() if not t.is_labeled and t.id not in hidden]
        replace = "all" if self.state.publish else replace
        yield from upkeep.publish(model, tasks, remaining, self.writer, replace)
        self.state.publish, self.published = False, model.version
        self.save()
