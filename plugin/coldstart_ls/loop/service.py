"""The four calls of Label Studio's protocol, over one worker a project.

Each is answered from the project's view. Three of them first give the loop a moment to act,
because Label Studio makes them inside a person's own request: that person's next click then finds
the queue ready. If the loop is busy or failing, they are answered without it.
"""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from coldstart.errors import InputError
from coldstart.files import private_folder
from coldstart_ls.client import Json
from coldstart_ls.context import Context
from coldstart_ls.errors import StartError
from coldstart_ls.loop.news import News
from coldstart_ls.loop.view import ProjectView
from coldstart_ls.loop.worker import Worker
from coldstart_ls.planning.notes import Request, Serve
from coldstart_ls.reading.label_config import parse_form
from coldstart_ls.reading.tasks import BLANK_VERSION, GUESS_VERSION
from coldstart_ls.settings import parse_settings
from coldstart_ls.store import ProjectStore

MAX_PROJECTS = 1000
SAVE_SECONDS = 2.0  # Label Studio gives /setup 3 s.
SUBMIT_SECONDS = 0.8  # And a webhook 1 s.
SERVE_SECONDS = 0.5

Reply = Json | list[Json]
"""A prediction, or an empty list for none."""


class Service:
    def __init__(self, context: Context, worker_type: type[Worker] = Worker) -> None:
        self.context, self._worker_type = context, worker_type
        self._workers: dict[int, Worker] = {}
        self.outside_problems: Mapping[int, str] = {}
        """By project, what the loop cannot see for itself."""
        self._lock = threading.Lock()
        self._folder_lock = claim(context.data_dir)

    def resume(self) -> None:
        """Take up the projects in the data folder, without waiting to hear from them."""
        for store in ProjectStore.all(self.context.data_dir):
            self._worker(store.project_id)

    def close(self) -> None:
        workers = list(self._workers.values())
        for worker in workers:
            worker.stop()
        for worker in workers:
            worker.join()
        self._folder_lock.release()

    @property
    def views(self) -> dict[int, ProjectView]:
        with self._lock:
            views = {key: one.view for key, one in self._workers.items() if one.is_running}
        for key, problem in dict(self.outside_problems).items():
            if key in views:
                views[key] = replace(views[key], problems=[problem, *views[key].problems])
        return views

    def wait_until_ready(self, project: int) -> None:
        """Until the stream follows the queue, or the loop says why it cannot."""
        while (view := self.views.get(project)) and not (view.is_ready or view.failure):
            time.sleep(0.1)

    def ask(self, project: int, request: Request) -> None:
        self._worker(project).tell(News(requests=(request,)), SAVE_SECONDS)

    def setup(self, project: object, config: str, typed_settings: object) -> str:
        """Check the config and settings, and return the model's version.

        No row ever has that version, so Label Studio asks /predict for each task that it serves.
        """
        parse_form(config)
        parse_settings(typed_settings, self.context.models_dir)
        worker = self._worker(project_number(project))
        known = worker.view.known_settings
        if worker.inbox.is_muted:
            pass
        elif known and typed_settings not in known:
            worker.tell(News(typed_settings=(typed_settings,), model_changed=True), SAVE_SECONDS)
        else:
            # The stored settings, while others are expected: a colleague's request, or an undo.
            is_stale = bool(known) and typed_settings != known[-1]
            worker.tell(News(model_changed=is_stale, someone_is_here=True))
        return worker.view.classifier.version

    def predict(self, project: object, asked: Sequence[Serve]) -> list[Reply]:
        """One reply for each task."""
        worker = self._worker(project_number(project))
        view = worker.view
        # With no row, a second reader looks like a visit from the Data Manager. Their row would
        # not be known to be on screen, and so not be kept for their submit.
        wanted = [one.task for one in asked if one.newest_row or not one.is_annotated]
        nothing: Reply = []
        if len(asked) > 1:  # From "Retrieve Predictions", which must not double a guess.
            wanted = [t for t in wanted if t not in view.tasks or not view.tasks[t].newest("guess")]
        elif asked:
            (serve,) = asked
            news = News(serves=(serve,), is_broad=serve.task not in view.order)
            worker.tell(news, SERVE_SECONDS if serve.newest_row else 0)
            if serve.newest_row:
                # Label Studio stores the reply under the annotator's name, which tells who it is.
                nothing = {"result": [], "score": None, "model_version": BLANK_VERSION}
        found = view.pre_annotations(wanted)
        return [
            {"result": guess.result, "score": guess.confidence, "model_version": GUESS_VERSION}
            if (guess := found.get(one.task))
            else nothing
            for one in asked
        ]

    def notify(self, project: object, action: str, tasks: Sequence[int]) -> None:
        worker = self._worker(project_number(project))
        if action in ("ANNOTATION_CREATED", "ANNOTATION_UPDATED") and tasks:
            is_queueing = worker.view.order or not worker.view.tally.is_spent
            worker.tell(News(frozenset(tasks)), SUBMIT_SECONDS if is_queueing else 0)
        else:
            deleted = frozenset(tasks if action == "TASKS_DELETED" else ())
            worker.tell(News(deleted, publish=action == "START_TRAINING", is_broad=True))

    def _worker(self, project_id: int) -> Worker:
        with self._lock:
            worker = self._workers.get(project_id)
            if not worker or not worker.is_running:
                self._workers = {key: one for key, one in self._workers.items() if one.is_running}
                if len(self._workers) >= MAX_PROJECTS:
                    raise InputError(f"one backend serves {MAX_PROJECTS} projects at most")
                worker = self._workers[project_id] = self._worker_type(self.context, project_id)
                worker.start()
            return worker


def claim(data_dir: Path) -> BaseFileLock:
    lock = FileLock(private_folder(data_dir) / "backend.lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise StartError(
            f"Another backend is using {data_dir}. Stop it, or pass another --data-dir."
        ) from None
    return lock


def project_number(project: object) -> int:
    """Label Studio names a project as `<id>` or `<id>.<creation time>`."""
    number = str(project).partition(".")[0]
    if not (number.isascii() and number.isdigit() and len(number) < 16):
        raise InputError("the request names no project")
    return int(number)
