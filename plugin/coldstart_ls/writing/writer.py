"""Single changes to Label Studio's rows and tasks, each also made to the mirror."""

import contextlib
from collections.abc import Mapping

from coldstart_ls.client import Json
from coldstart_ls.errors import NotFoundError, RefusedError
from coldstart_ls.planning.model import Answer
from coldstart_ls.reading.mirror import Task
from coldstart_ls.reading.rows import RANK_MARK, Row
from coldstart_ls.writing.editor import Editor

CHEAP_IMPORTS = "fflag_fix_back_4620_memory_efficient_predictions_import_08012025_short"


class Writer(Editor):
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
        """Label Studio does not return the rows, so call this inside `Mirror.importing`."""
        rows = [_body(task, version, a.result, a.confidence) for task, a in answers.items()]
        if self._studio.call("POST", self._import_path, rows)["created"] != len(rows):
            raise RefusedError("Label Studio dropped some pre-annotations. See its log.")

    def imports_cheaply(self) -> bool:
        """Whether an import recounts only its own tasks. By default it recounts all of them.

        Only the wording of a refusal tells a token's holder that CHEAP_IMPORTS is switched on.
        """
        try:
            self._studio.call("POST", self._import_path, [{"task": 0, "result": []}])
        except RefusedError as error:
            return "task ID 0 not found in project" in str(error)
        return False

    def lock(self, task: Task) -> None:
        if task.overlap:
            self._state.original_overlaps[task.id] = task.overlap
            self._save()
            self._studio.call("PATCH", f"/api/tasks/{task.id}", {"overlap": 0})
            task.overlap = 0

    def unlock_all(self, tasks: Mapping[int, Task], keep: int | None, default: int) -> None:
        """Restore the overlap of every former stop task, also one that a lost state file forgot."""
        for task in tasks.values():
            was_stop = task.id in self._state.original_overlaps or (task.overlap == 0 and task.rank)
            if was_stop and task.id != keep:
                self._unlock(task, default)

    def _unlock(self, task: Task, default: int) -> None:
        if not task.overlap:
            overlap = self._state.original_overlaps.get(task.id, default)
            done = sum(not a["was_cancelled"] for a in task.annotations) >= overlap
            body = {"overlap": overlap, "is_labeled": done}
            self._studio.call("PATCH", f"/api/tasks/{task.id}", body)
            task.overlap, task.is_labeled = overlap, done
        self._state.original_overlaps.pop(task.id, None)
        self._save()

    @property
    def _import_path(self) -> str:
        return f"/api/projects/{self._id}/import/predictions"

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
