"""The thread that keeps one project in step, on hints and on a timer."""

import logging
import threading
import time
from collections.abc import Iterator

from coldstart.errors import ColdStartError
from coldstart_ls.client import Json
from coldstart_ls.context import Context
from coldstart_ls.errors import NotFoundError, RefusedError, describe
from coldstart_ls.loop.signals import Signals
from coldstart_ls.loop.sync import ProjectSync
from coldstart_ls.store import ProjectStore

TICK_SECONDS = 0.25
POLL_SECONDS = 5
CONNECT_SECONDS = 5
"""How long after a /setup its model may take to appear. The first call precedes the model."""
WRITE_PAUSE = 0.005
log = logging.getLogger(__name__)


class Worker(threading.Thread):
    def __init__(self, context: Context, project_id: int) -> None:
        super().__init__(name=f"project-{project_id}", daemon=True)
        self.project_id = project_id
        self.signals = Signals()
        self.sync: ProjectSync | None = None
        self.project: Json = {}
        self.problem: str | None = None
        self.heard_at = time.monotonic()
        self._context = context
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()
        self.signals.wake.set()

    def run(self) -> None:
        try:
            while not self._stopping.is_set():
                self.signals.let_annotator_go_first()
                self.signals.wake.clear()
                try:
                    if not self._turn():
                        return
                    self.problem = None
                except Exception as error:
                    self._recover(error)
                self._rest()
        finally:
            self._close()

    def _turn(self) -> bool:
        """False once there is nothing left to look after."""
        try:
            self.project = self._context.studio.call("GET", f"/api/projects/{self.project_id}")
        except NotFoundError:
            self._forget_images()
            return False
        store = ProjectStore.of(self._context.data_dir, self.project)
        if not self.sync or self.sync.store.root != store.root:
            self._close()
            self._lock = store.lock("worker")
            self._lock.acquire()
            self.sync = ProjectSync(self._context, store, self.signals)
        if self.sync.link.exists(self.project):
            self._write_slowly(self.sync.step(self.project))
        elif self.sync.state.model_id is not None:
            log.info("Project %s: the model is gone; putting the project back.", self.project_id)
            for _ in self.sync.release(self.project, pre_annotations=False):
                time.sleep(WRITE_PAUSE)
            self._close()
            self.signals.wake.set()
        else:
            return time.monotonic() - self.heard_at < CONNECT_SECONDS
        return True

    def _write_slowly(self, writes: Iterator[None]) -> None:
        """Until done, or until there is news. Long runs break off to look for lost events."""
        deadline = time.monotonic() + 4 * POLL_SECONDS
        for _ in writes:
            if time.monotonic() > deadline or self.signals.model_is_due:
                self.signals.wake.set()
            if self.signals.wake.wait(WRITE_PAUSE):
                return

    def _rest(self) -> None:
        deadline = time.monotonic() + POLL_SECONDS
        was_running = bool(self.sync and self.sync.supply.job.is_running)
        while time.monotonic() < deadline and not self.signals.wake.wait(TICK_SECONDS):
            if self.problem or not self.sync:
                continue
            job_ended = was_running and not self.sync.supply.job.is_running
            try:
                if self.signals.model_is_due or job_ended or self.sync.supply.has_news():
                    return
            except (ColdStartError, OSError):
                return  # The next turn meets the same error and reports it.

    def _recover(self, error: Exception) -> None:
        if not isinstance(error, ColdStartError | OSError) and self.problem != describe(error):
            log.error("Project %s failed.", self.project_id, exc_info=error)
        if isinstance(error, NotFoundError | RefusedError):
            # A row or task was deleted under us, which a full read puts right.
            self.signals.read_everything = True
        self.problem = describe(error)

    def _forget_images(self) -> None:
        """The project was deleted, so its images must not linger here."""
        self._context.studio.call("GET", "/api/current-user/whoami")  # Not just any 404.
        self._close()
        for store in ProjectStore.all(self._context.data_dir):
            if store.project_id == self.project_id:
                store.purge()

    def _close(self) -> None:
        if self.sync:
            self.sync.supply.job.stop()
            self.sync = None
            self._lock.release()
