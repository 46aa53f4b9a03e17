"""The four calls of Label Studio's protocol, answered from memory, over one worker a project."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from coldstart.errors import InputError
from coldstart.files import private_folder
from coldstart_ls.client import Json
from coldstart_ls.context import Context
from coldstart_ls.errors import StartError
from coldstart_ls.loop.worker import Worker
from coldstart_ls.planning.model import Snapshot
from coldstart_ls.reading.label_config import parse_form
from coldstart_ls.settings import parse_settings
from coldstart_ls.store import ProjectStore

MAX_PROJECTS = 1000


class Service:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._workers: dict[int, Worker] = {}
        self._lock = threading.Lock()
        self._folder_lock = claim(context.data_dir)

    def resume(self) -> None:
        """Take up the projects in the data folder, without waiting to hear from them."""
        for store in ProjectStore.all(self.context.data_dir):
            self._worker(store.project_id)

    def close(self) -> None:
        for worker in self.workers.values():
            worker.stop()
        for worker in self.workers.values():
            worker.join(timeout=5)
        self._folder_lock.release()

    @property
    def workers(self) -> dict[int, Worker]:
        with self._lock:
            return {key: worker for key, worker in self._workers.items() if worker.is_alive()}

    def setup(self, project: object, config: str, typed_settings: object) -> str:
        """Check the config and settings, and return the model version."""
        parse_form(config)
        parse_settings(typed_settings, self.context.models_dir)
        worker = self._worker(project_number(project))
        if not (sync := worker.sync) or sync.state.settings != typed_settings:
            worker.signals.model_changed()
        return _snapshot(worker).version

    def predict(self, project: object, tasks: Sequence[int]) -> list[Json | list[Json]]:
        """One prediction for each task id, or an empty list where there is none."""
        worker = self._worker(project_number(project))
        if len(tasks) == 1:
            worker.signals.served.append(tasks[0])
            worker.signals.annotator_has_task.set()
            if worker.sync and tasks[0] not in worker.sync.order:
                worker.signals.wake.set()
        snapshot = _snapshot(worker)
        answers = snapshot.answers(tasks)
        return [
            {"result": answer.result, "score": answer.confidence, "model_version": snapshot.version}
            if (answer := answers.get(task))
            else []
            for task in tasks
        ]

    def notify(self, project: object, action: object) -> None:
        signals = self._worker(project_number(project)).signals
        if action == "START_TRAINING":
            signals.publish = True
        elif action == "ANNOTATION_CREATED":
            signals.annotator_has_task.clear()
        elif action in ("TASKS_DELETED", "ANNOTATIONS_CREATED"):
            signals.read_everything = True
        signals.wake.set()

    def _worker(self, project_id: int) -> Worker:
        with self._lock:
            worker = self._workers.get(project_id)
            if not worker or not worker.is_alive():
                self._workers = {k: w for k, w in self._workers.items() if w.is_alive()}
                if len(self._workers) >= MAX_PROJECTS:
                    raise InputError(f"one backend serves {MAX_PROJECTS} projects at most")
                worker = self._workers[project_id] = Worker(self.context, project_id)
                worker.signals.model_changed()
                worker.start()
            worker.heard_at = time.monotonic()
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


def _snapshot(worker: Worker) -> Snapshot:
    return sync.teacher.snapshot if (sync := worker.sync) else Snapshot()
