"""Single changes to Label Studio's rows and tasks, each also made to the mirror."""

import contextlib
from collections.abc import Callable, Mapping

from coldstart_ls.client import Studio
from coldstart_ls.errors import NotFoundError, RefusedError
from coldstart_ls.label_config import Json
from coldstart_ls.mirror import Task
from coldstart_ls.model import Answer
from coldstart_ls.rows import RANK_MARK, Row
from coldstart_ls.store import State


class Writer:
    def __init__(
        self, studio: Studio, project_id: int, state: State, save: Callable[[], None]
    ) -> None:
        self._studio, self._project_id = studio, project_id
        self._state, self._save = state, save

    def put(self, task: Task, row: Row | None, version: str, answer: Answer) -> None:
        """Create a pre-annotation, or turn `row` into one."""
        self._write(task, row, _body(task.id, version, answer.result, answer.confidence))

    def rank(
        self, task: Task, row: Row | None, title: str, score: float, result: list[Json]
    ) -> None:
        self._write(task, row, _body(task.id, title, result, score) | {"neighbors": RANK_MARK})

    def delete(self, task: Task, row: Row) -> None:
        """One at a time: bulk deletes lock SQLite, and take other models' rows with them."""
        with contextlib.suppress(NotFoundError):
            self._studio.call("DELETE", f"/api/predictions/{row.id}")
        task.rows = [other for other in task.rows if other.id != row.id]

    def put_many(self, version: str, answers: Mapping[int, Answer]) -> None:
        """Label Studio does not return the rows, so the mirror must be read again afterwards."""
        rows = [_body(task, version, a.result, a.confidence) for task, a in answers.items()]
        path = f"/api/projects/{self._project_id}/import/predictions"
        if self._studio.call("POST", path, rows)["created"] != len(rows):
            raise RefusedError("Label Studio dropped some pre-annotations. See its log.")

    def lock(self, task: Task) -> None:
        if task.overlap:
            self._state.original_overlaps[task.id] = task.overlap
            self._save()
            self._studio.call("PATCH", f"/api/tasks/{task.id}", {"overlap": 0})
            task.overlap = 0

    def unlock(self, task: Task, default: int) -> None:
        if not task.overlap:
            overlap = self._state.original_overlaps.get(task.id, default)
            done = sum(not a["was_cancelled"] for a in task.annotations) >= overlap
            body = {"overlap": overlap, "is_labeled": done}
            self._studio.call("PATCH", f"/api/tasks/{task.id}", body)
            task.overlap, task.is_labeled = overlap, done
        self._state.original_overlaps.pop(task.id, None)
        self._save()

    def _write(self, task: Task, row: Row | None, body: Json) -> None:
        method, path = (
            ("PATCH", f"/api/predictions/{row.id}") if row else ("POST", "/api/predictions")
        )
        written = Row.read(self._studio.call(method, path, body))
        task.rows = [*(other for other in task.rows if other.id != written.id), written]


def _body(task: int, version: str, result: list[Json], score: float) -> Json:
    return {
        "task": task,
        "model_version": version,
        "result": result,
        "score": score,
        "neighbors": None,
    }
