"""The thread that keeps one project in step: when it takes a turn, and what it does on errors."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from coldstart.errors import ColdStartError
from coldstart.progress import quiet
from coldstart_ls.context import Context
from coldstart_ls.errors import NotFoundError, RefusedError, StaleError, StudioDownError, describe
from coldstart_ls.loop.cycle import Cycle
from coldstart_ls.loop.news import Inbox, News
from coldstart_ls.loop.view import ProjectView
from coldstart_ls.reading.project import Project
from coldstart_ls.reading.tasks import GUESS_VERSION
from coldstart_ls.state import State
from coldstart_ls.store import ProjectStore
from coldstart_ls.writing.undo import undo

POLL_SECONDS = 5
IDLE_POLL_SECONDS = 40
ACTIVE_SECONDS = 150
"""A project is idle after this long with no sign of a person. It outlasts a held task's place."""
JOB_SECONDS = 0.25
MODEL_SECONDS = 600
FINISHED_MODEL_SECONDS = 100
"""After the budget, deleting the model leaves no other trace, so it is looked for more often."""
# Saving the form calls /setup before the new value is stored. Reading the model in that moment
# would be worse than stale: Label Studio saves the model on every read, undoing the edit.
SETTLE_SECONDS = 1.0
CONNECT_SECONDS = 5
"""How long after a /setup its model may take to appear. The first call precedes the model."""
# A submit is followed at once by a request for the next task. If that meets one of our writes on
# SQLite, Label Studio makes the annotator wait a second before it tries again.
NEXT_TASK_SECONDS = 0.3
WRITE_SECONDS = 0.005
log = logging.getLogger(__name__)


class Worker:
    def __init__(self, context: Context, project_id: int) -> None:
        self.view = ProjectView(project_id)
        self.inbox = Inbox()
        self.is_running = True
        self._context = context
        self._thread = threading.Thread(target=self._run, name=f"project-{project_id}", daemon=True)
        self._cycle: Cycle | None = None
        self._resources = ExitStack()
        self._news = News()
        self._slow_work: Iterator[float] | None = None
        self._heard_at = now = self.now()
        self._polled_at = self._quiet_until = self._model_read_at = -math.inf
        self._model_at = self._settled_at = now + SETTLE_SECONDS

    def now(self) -> float:
        return time.monotonic()

    def start(self) -> None:
        self._thread.start()

    def tell(self, news: News, wait: float = 0) -> None:
        """Wait up to `wait` seconds for the queue to follow, unless the loop cannot act now."""
        self.inbox.post(news, wait if self.view.is_ready and not self.view.failure else 0)

    def stop(self) -> None:
        self.is_running = False
        self.inbox.post(News())

    def join(self) -> None:
        self._thread.join(timeout=5)

    def step(self) -> float:
        """Take a turn, or make one slow write. Returns how long there is nothing more to do."""
        news, failure = self.inbox.take(), self.view.failure
        self._news += news
        if news != News():
            self._heard_at = self.now()
        try:
            if news.needs_turn or self.now() >= self._turn_at():
                is_due = self.now() >= self._turn_at() + news.needs_turn * POLL_SECONDS
                self._slow_work, failure = None, ""
                self._turn(is_due)
            elif self._slow_work and self.now() >= self._quiet_until:
                self._write_slowly(self._slow_work)
            elif self._cycle and not failure and self._cycle.supply.has_news():
                self._polled_at = -math.inf
        except StaleError:
            self._slow_work, self._polled_at = None, -math.inf
        except Exception as error:
            failure = self._recover(error)
        view = self._cycle.view if self._cycle else ProjectView(self.view.id)
        if view.tasks.totals.annotations != self.view.tasks.totals.annotations:
            self._heard_at = self.now()
        self.view = replace(view, failure=failure)
        if news.tasks or news.serves:
            self._quiet_until = max(self._quiet_until, self.now() + NEXT_TASK_SECONDS)
        if news.model_changed:
            self._model_at = self._settled_at = self.now() + SETTLE_SECONDS
        self.inbox.answer()
        wake_at = min(self._turn_at(), self._quiet_until if self._slow_work else math.inf)
        return max(min(wake_at - self.now(), JOB_SECONDS if view.job.is_running else math.inf), 0)

    def close(self) -> None:
        self._cycle = self._slow_work = None
        self._resources.close()

    def _run(self) -> None:
        try:
            while self.is_running:
                self.inbox.wait(self.step())
        finally:
            self.is_running = False
            self.close()

    def _turn_at(self) -> float:
        is_active = self.now() - self._heard_at < ACTIVE_SECONDS or self.view.failure
        poll_at = self._polled_at + (POLL_SECONDS if is_active else IDLE_POLL_SECONDS)
        return min(poll_at, self._model_at) if self._cycle else max(poll_at, self._settled_at)

    def _turn(self, is_due: bool) -> None:
        """A broad turn reads all that changed. Any other reads only the tasks in the news."""
        cycle = self._cycle
        if is_due or self._news.is_broad or not cycle or not cycle.link.entries.ours:
            self._news += News(is_broad=True)
            if not (cycle := self._read_project()):
                return
        cycle.read(self._news)
        self._news = News()
        for tries_left in (2, 1, 0):
            try:
                self._slow_work = cycle.write(self.inbox.was_served)
                return
            except StaleError:
                if not tries_left or self.inbox.has_serves:
                    raise

    def _read_project(self) -> Cycle | None:
        """None while the project has no model of ours."""
        self._polled_at, studio = self.now(), self._context.studio
        is_announced = self.now() >= self._model_at
        if is_announced:
            self._model_at = self.now() + POLL_SECONDS  # In case the read fails.
        try:
            project = Project.fetch(studio, self.view.id)
        except NotFoundError:
            self._forget_images()
            return None
        cycle = self._open(project)
        is_finished = project.stream["model_version"] == GUESS_VERSION
        age = self.now() - self._model_read_at
        is_overdue = age > (FINISHED_MODEL_SECONDS if is_finished else MODEL_SECONDS)
        is_suspect = is_overdue or cycle.link.looks_changed(project)
        if is_announced or (is_suspect and self.now() >= self._settled_at):
            with self.inbox.muted():
                cycle.link.read(project)
            self._news = replace(self._news, typed_settings=())
            self._model_at, self._model_read_at = math.inf, self.now()
        if cycle.link.entries.ours:
            return cycle
        if self.now() < self._settled_at:
            return None
        if cycle.file.state.model_id is not None:
            log.info("Project %s: the model is gone; putting the project back.", project.id)
            cycle.supply.job.stop()
            undo(studio, project, cycle.file, keep_guesses=True, progress=quiet)
        self.close()
        self._polled_at, self._settled_at = -math.inf, self.now() + SETTLE_SECONDS
        self.is_running &= self.now() - self._heard_at < CONNECT_SECONDS
        return None

    def _open(self, project: Project) -> Cycle:
        store = ProjectStore.of(self._context.data_dir, project.id, project.created)
        if not self._cycle or self._cycle.store.root != store.root:
            self.close()
            self._resources.enter_context(store.lock("worker"))
            self._cycle = Cycle(self._context, project, store)
            self._resources.callback(self._cycle.supply.job.stop)
        if not self._cycle.file.state.server:
            self._cycle.file.update(server=self._context.studio.identity())
        self._cycle.project = project
        return self._cycle

    def _write_slowly(self, writes: Iterator[float]) -> None:
        if (pause := next(writes, None)) is None:
            self._slow_work = None
        else:
            self._quiet_until = self.now() + max(pause, WRITE_SECONDS)

    def _recover(self, error: Exception) -> str:
        if not isinstance(error, ColdStartError | OSError) and self.view.failure != describe(error):
            log.error("Project %s failed.", self.view.id, exc_info=error)
        self._slow_work, self._polled_at = None, self.now()
        self._news += News(was_away=isinstance(error, StudioDownError))
        if isinstance(error, RefusedError):  # Perhaps the model was renamed.
            self._model_at = min(self._model_at, self.now() + POLL_SECONDS)
        return describe(error)

    def _forget_images(self) -> None:
        """A deleted project's images must not linger here. Another server's were not deleted."""
        server = self._context.studio.identity()
        self.close()
        for store in ProjectStore.all(self._context.data_dir):
            if store.project_id != self.view.id:
                continue
            if State.load(store.state_file).server == server:
                store.purge()
            elif store.features.exists():
                log.warning(
                    "Project %s is not on this Label Studio, so its cached images and features are "
                    "kept. `coldstart purge %s` deletes them.",
                    *[store.project_id] * 2,
                )
        self.is_running = False
