"""One project: compare Label Studio with what it should hold, and write the difference."""

from collections.abc import Iterator
from itertools import chain

from coldstart_ls.client import Json
from coldstart_ls.context import Context
from coldstart_ls.features.supply import Supply
from coldstart_ls.features.tables import Tables
from coldstart_ls.loop.link import Link
from coldstart_ls.loop.signals import Signals
from coldstart_ls.planning import plan, ranks
from coldstart_ls.planning.teacher import Teacher
from coldstart_ls.reading.label_config import Form, parse_form
from coldstart_ls.reading.mirror import Mirror
from coldstart_ls.settings import ProjectSettings
from coldstart_ls.store import ProjectStore, State
from coldstart_ls.writing import upkeep
from coldstart_ls.writing.queue import Queue, write_queue
from coldstart_ls.writing.wiring import Wiring
from coldstart_ls.writing.writer import Writer


class ProjectSync:
    def __init__(self, context: Context, store: ProjectStore, signals: Signals) -> None:
        self.store, self.state = store, State.load(store.state_file)
        self.mirror = Mirror(context.studio, store.project_id)
        self.supply = Supply(context.studio, store)
        self.teacher = Teacher(self.mirror)
        self.wiring = Wiring(context.studio, store, self.state)
        self.writer = Writer(context.studio, store, self.state)
        self.link = Link(context, self.wiring, self.state, signals)
        self.form = Form("", ())
        self.order: list[int] = []
        self.order_problem: str | None = None
        self.published = ""
        """The model version that the pre-annotations have caught up with."""
        self._studio, self._signals = context.studio, signals
        self._written: tuple[object, object] = (None, None)
        self._compared = ""
        """The model version whose answers every pre-annotation has been compared with."""

    def step(self, project: Json) -> Iterator[None]:
        """Do the urgent work. Returns the slow work, which may be dropped at any write."""
        self.form, settings = parse_form(project["label_config"]), self.link.settings
        self._read(project)
        tables = self.supply.update(self.mirror.tasks.values(), settings)
        self.teacher.update(self.form, settings, tables, self.state.audit)
        self._write_queue(project, settings, tables)
        has_head = bool(self.teacher.snapshot.model.learners) or not self.teacher.learning
        sweep = upkeep.sweep(self.mirror.tasks, self.writer, self._studio.clock, has_head)
        return chain(self._publish(), sweep)

    def release(self, project: Json, pre_annotations: bool) -> Iterator[None]:
        """Give the project back."""
        self.supply.job.stop()
        self.mirror.invalidate()
        self.mirror.refresh(project, self.form)
        return self.wiring.undo(project, self.mirror.tasks, self.writer, pre_annotations)

    def _read(self, project: Json) -> None:
        signals, state = self._signals, self.state
        if signals.read_everything:
            signals.read_everything = False
            self.mirror.invalidate()
        self.mirror.refresh(project, self.form)

        tasks = self.mirror.tasks
        served = [signals.served.popleft() for _ in range(len(signals.served))]
        if self._written == (None, None):  # Nobody said what was served while we were away.
            served += plan.standing_order(tasks)[: plan.UNSEEN_HOLDERS]
        # The Data Manager asks for predictions too, but only for tasks that have none.
        served = [t for t in served if t in tasks and (not self.order or tasks[t].was_queued)]
        while signals.requests:
            plan.grant(signals.requests.popleft(), state, tasks, self.teacher.snapshot.model.rows)
        plan.note_served(served, state, tasks)
        if signals.publish:
            signals.publish, state.publish = False, True
        state.save(self.store.state_file)

    def _write_queue(self, project: Json, settings: ProjectSettings, tables: Tables) -> None:
        tasks, teacher = self.mirror.tasks, self.teacher
        learning, tally, model = teacher.learning, teacher.tally, teacher.snapshot.model
        basis = (tables.stage, settings, tally.is_spent, learning is None)
        is_behind = teacher.is_paused and model.version != self._written[1]
        rewrite = basis != self._written[0] or is_behind
        sees_holders = project["show_collab_predictions"]
        order = plan.plan_queue(tasks, learning, tally, self.state, rewrite, sees_holders)
        if not (order or learning or tally.is_spent or plan.standing_order(tasks)):
            return
        stop = plan.pick_stop(tasks, order, self.state.in_hand, self.supply.failures)
        self.order_problem = self.wiring.ensure_order(project, self.link.title)
        write_queue(
            Queue(order, stop, self.link.title),
            tasks,
            self.writer,
            teacher.snapshot.answers,
            len(order) if rewrite or not model.learners else ranks.FRONT,
            self._signals.was_just_served,
        )
        self.writer.unlock_all(tasks, stop, project["maximum_annotations"])
        self.wiring.ensure_tab()
        self.order = order
        if rewrite:
            self._written = (basis, model.version)

    def _publish(self) -> Iterator[None]:
        teacher, state = self.teacher, self.state
        tally, model = teacher.tally, teacher.snapshot.model
        is_compared, self._compared = self._compared == model.version, ""
        if not (tally.is_spent or state.publish) or not teacher.learning:
            return
        can_wait = is_compared or (tally.review and not teacher.is_paused)
        replace = "all" if state.publish else "none" if can_wait else "changed"
        hidden = tally.labelled | teacher.snapshot.audit
        yield from upkeep.publish(model, self.mirror, hidden, self.writer, replace)
        if is_compared or replace != "none":
            self._compared = model.version
        state.publish, self.published = False, model.version
        state.save(self.store.state_file)
