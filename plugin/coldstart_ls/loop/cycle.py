"""One turn of a connected project: read, learn, plan, and write the difference."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from coldstart_ls.context import Context
from coldstart_ls.errors import NotFoundError, RefusedError, StaleError, StreamError
from coldstart_ls.job.supply import Supply
from coldstart_ls.loop.link import Link
from coldstart_ls.loop.news import News
from coldstart_ls.loop.view import Holder, ProjectView
from coldstart_ls.planning.classifier import Classifier
from coldstart_ls.planning.edits import Edit, PutRow, SetStream
from coldstart_ls.planning.facts import Facts
from coldstart_ls.planning.guess_edits import Refresh, guess_edits, tidy_edits
from coldstart_ls.planning.notes import note_holds, note_overlap, note_requests, presume_holds
from coldstart_ls.planning.pool_learner import PoolLearner
from coldstart_ls.planning.queue import Queue, plan_queue, standing_order
from coldstart_ls.planning.queue_edits import queue_edits
from coldstart_ls.reading.form import Form
from coldstart_ls.reading.label_config import parse_form
from coldstart_ls.reading.labels import Labels, note_questions
from coldstart_ls.reading.mirror import Mirror
from coldstart_ls.reading.project import Project
from coldstart_ls.reading.tasks import GUESS_VERSION
from coldstart_ls.state import StateFile
from coldstart_ls.store import ProjectStore
from coldstart_ls.writing.wiring import Wiring
from coldstart_ls.writing.writer import Writer

PAUSE = timedelta(minutes=2)
"""Annotators who add no label for this long have paused."""


class Cycle:
    """Owned by one thread. Others see only the views that it makes."""

    def __init__(self, context: Context, project: Project, store: ProjectStore) -> None:
        self.project, self.store, self.file = project, store, StateFile(store.state_file)
        self.link = Link(context, project.id, self.file)
        self.supply = Supply(context, store)
        self._studio = studio = context.studio
        self._mirror = Mirror(studio, project.id, store.tasks_file)
        self._writer = Writer(studio, project.id, self._mirror, self.file)
        self._view = ProjectView(project.id, project.title)
        self._queue = Queue()
        self._names: dict[int | None, str] = {None: "someone"}
        self._refusal = ""
        self._learnt_at: datetime = studio.clock
        # What each costly result was last made from, so that it is not made again.
        self._learner_basis: object = None
        self._order_basis: tuple[object, str] = (None, "")
        self._front_basis: object = None
        self._guess_basis: object = None
        self._published = ""

    @property
    def view(self) -> ProjectView:
        tasks = self._mirror.tasks if self._view.is_ready else self._view.tasks
        return replace(self._view, tasks=tasks, job=self.supply.status)

    def read(self, news: News) -> None:
        """After this, the news is taken in for good."""
        project, mirror, is_first = self.project, self._mirror, not self._view.is_ready
        for typed in news.typed_settings:
            self.link.expect(typed)
        form = parse_form(project.label_config)
        if news.is_broad:
            mirror.refresh(project, form)
        if named := news.tasks.union(serve.task for serve in news.serves):
            # An event that was lost is most likely about a held task, so those are read too.
            held = (holder.task for holder in self._view.holders if holder.keeps_place)
            mirror.reread(named.union(held, self._queue.stops))
        if news.is_broad or mirror.tasks.image_changes != self._view.tasks.image_changes:
            self.supply.update(mirror.tasks, self.link.settings)

        tasks, now, state = mirror.tasks, self._studio.clock, self.file.state
        # With pre-labelling off, or another model to ask, Label Studio never says what it served.
        is_blind = not project.shows_guesses or self.link.entries.others
        if is_first or news.was_away:
            state = presume_holds(state, standing_order(tasks), now, renew=True)
        elif is_blind and (news.someone_is_here or news.tasks):
            state = presume_holds(state, standing_order(tasks), now, renew=False)
        # Once there is a queue, a task with no rows can only have come from the Data Manager.
        serves = [serve for serve in news.serves if serve.newest_row or is_first]
        state = note_overlap(note_holds(state, serves, tasks, now), project)
        embedded = self._view.classifier.ids
        state = note_requests(state, news.requests, tasks, embedded, int(now.timestamp()))
        added_at = note_questions(state.questions_added_at, form, now)
        changes = {"questions_added_at": added_at, "publish": state.publish or news.publish}
        self.file.replace(state.model_copy(update=changes))

    def write(self, was_served: Callable[[int], bool]) -> Iterator[float]:
        """Do the urgent writing. Returns the rest, which may be dropped after any write."""
        form = parse_form(self.project.label_config)
        labels = Labels.of(self._mirror.tasks, form, self.file.state.questions_added_at or {})
        classifier = self._learn(form, labels)
        facts = self._facts(labels, classifier)
        self._queue = self._plan(facts, classifier)
        urgent, later = queue_edits(facts, self._queue) if facts.tasks else ([], [])
        self._refusal = ""
        try:
            for _ in self._apply(urgent, was_served):
                pass
        except StreamError as error:
            self._refusal = str(error)
        self._view = self._describe(facts, form, labels, classifier)
        return self._write_slowly(later, was_served)

    def _learn(self, form: Form, labels: Labels) -> Classifier:
        tasks, settings, features = self._mirror.tasks, self.link.settings, self.supply.features
        basis = (self.supply.version, tasks.image_changes, form, settings)
        if basis != self._learner_basis:
            self._learner, self._learner_basis = PoolLearner(tasks, form, settings, features), basis
        classifier = self._learner.train(labels)
        if classifier.version != self._view.classifier.version:
            self._learnt_at = self._studio.clock
        return classifier

    def _facts(self, labels: Labels, classifier: Classifier) -> Facts:
        return Facts(
            self.project,
            self.link.title,
            self.link.settings,
            self.file.state,
            self._mirror.tasks,
            labels.labelled,
            # If the backend can get no image at all, the annotators' browsers still may.
            self.supply.left_out if classifier.leader else (),
            self._studio.clock,
        )

    @property
    def _is_paused(self) -> bool:
        return self._studio.clock - self._learnt_at > PAUSE

    def _plan(self, facts: Facts, classifier: Classifier) -> Queue:
        stage = self.supply.stage if classifier.leader else None
        basis, previous = (stage, facts.settings, facts.tally.is_spent), self._queue.order
        is_behind = self._is_paused and classifier.version != self._order_basis[1]
        if basis != self._order_basis[0] or is_behind:
            previous, self._order_basis = (), (basis, classifier.version)
        front_basis = (classifier.version, facts.tasks.totals.annotations)
        has_learnt, self._front_basis = front_basis != self._front_basis, front_basis
        is_published = (
            bool(self._published) or facts.project.stream["model_version"] == GUESS_VERSION
        )
        return plan_queue(facts, self._learner.pick, previous, has_learnt, is_published)

    def _apply(self, edits: list[Edit], was_served: Callable[[int], bool]) -> Iterator[float]:
        for edit in edits:
            yield from self._writer.apply([edit])
            if isinstance(edit, SetStream):
                self.project = replace(self.project, stream=self.project.stream | edit.fields)
                raise StaleError("The project's settings are now others than were planned with.")
            if isinstance(edit, PutRow) and not edit.is_queue and was_served(edit.task):
                raise StaleError("A task was served as it left the queue, so its place is taken.")

    def _write_slowly(
        self, later: list[Edit], was_served: Callable[[int], bool]
    ) -> Iterator[float]:
        mirror, view = self._mirror, self._view
        if self._queue.order:
            Wiring(self._studio, view.id, self.file).ensure_tab()
        yield from self._apply(later, was_served)
        while mirror.is_in_doubt:
            before = mirror.tasks
            mirror.check_slice()
            if mirror.tasks is not before:
                raise StaleError("Some tasks had changed without a trace.")
            yield 0
        mirror.save()
        facts = self._facts(view.labels, view.classifier)
        yield from self._writer.apply(tidy_edits(facts, view.classifier))
        yield from self._write_guesses(self._facts(view.labels, view.classifier), view.classifier)

    def _write_guesses(self, facts: Facts, classifier: Classifier) -> Iterator[float]:
        tally, is_asked = facts.tally, facts.state.publish
        add = tally.is_spent or is_asked
        refresh: Refresh = "front" if tally.is_reviewing else "none"
        if self._is_paused or (tally.is_spent and not tally.is_reviewing):
            refresh = "changed"
        refresh = "all" if is_asked else refresh
        basis = (classifier.version, add, refresh, facts.held, facts.state.audit)
        if (add or refresh != "none") and (basis, facts.tasks) != self._guess_basis:
            for pause in self._writer.apply(guess_edits(facts, classifier, add, refresh)):
                self._mirror.save()
                yield pause
            self._guess_basis = (basis, self._mirror.tasks)
        if classifier.leader:
            self.file.update(publish=False)
        if self._published != (published := classifier.version if tally.is_spent else ""):
            self._published = published
            raise StaleError("Whether the project can point at its pre-annotations has changed.")

    def _describe(
        self, facts: Facts, form: Form, labels: Labels, classifier: Classifier
    ) -> ProjectView:
        holders = [
            Holder(
                hold.task,
                self._name(hold.user),
                (facts.now - hold.since) // timedelta(minutes=1),
                facts.is_fresh(hold),
            )
            for hold in facts.holds
            if hold.is_seen
        ]
        return ProjectView(
            self.project.id,
            self.project.title,
            self.store,
            form,
            facts.tasks,
            labels,
            classifier,
            facts.tally,
            prefill="always" if facts.tally.is_spent else facts.settings.prefill,
            order=self._queue.order,
            holders=holders,
            audit=frozenset(facts.state.audit),
            is_published=self._published == classifier.version,
            known_settings=self.link.typed,
            left_out=self.supply.left_out,
            problems=[*filter(None, [self._refusal]), *self.link.problems],
        )

    def _name(self, user: int | None) -> str:
        if user not in self._names:
            try:
                found = self._studio.call("GET", f"/api/users/{user}/")
                full_name = f"{found['first_name']} {found['last_name']}".strip()
                self._names[user] = full_name or found["email"]
            except (NotFoundError, RefusedError):
                self._names[user] = f"user {user}"
        return self._names[user]
