"""Making edits to a project's rows and tasks. Each is also noted in the mirror."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from coldstart_ls.client import Json, Studio
from coldstart_ls.errors import NotFoundError, RefusedError, StaleError
from coldstart_ls.planning.classifier import PreAnnotation
from coldstart_ls.planning.edits import AddGuesses, DeleteRow, Edit, PutRow, SetOverlap, SetStream
from coldstart_ls.reading.mirror import Mirror
from coldstart_ls.reading.tasks import GUESS_VERSION, QUEUE_MARK, Row
from coldstart_ls.state import StateFile
from coldstart_ls.writing.wiring import Wiring

CHEAP_IMPORTS = "fflag_fix_back_4620_memory_efficient_predictions_import_08012025_short"
IMPORT_WORTH = 100
IMPORT_BATCH = 500
# Unless imports are cheap, each one recounts every task that has a row, and holds up annotators.
RECOUNT_LIMIT = 6000
# On SQLite, a request that an import locked out tries again a second later. That try must get in.
QUIET_SECONDS = 1.5


class Writer:
    def __init__(self, studio: Studio, project_id: int, mirror: Mirror, file: StateFile) -> None:
        self._studio, self._mirror, self._file = studio, mirror, file
        self._wiring = Wiring(studio, project_id, file)
        self._import_path = f"/api/projects/{project_id}/import/predictions"

    def apply(self, edits: Iterable[Edit]) -> Iterator[float]:
        """After each write, yields the seconds for which Label Studio should be left alone.

        The rest may be dropped at any of those points.
        """
        for edit in edits:
            match edit:
                case AddGuesses():
                    yield from self._add_guesses(edit.guesses)
                    continue
                case SetStream():
                    self._wiring.set_stream(edit.fields)
                case _:
                    self._edit_task(edit)
            yield 0

    def _edit_task(self, edit: PutRow | DeleteRow | SetOverlap) -> None:
        before = self._mirror.tasks[edit.task]
        try:
            match edit:
                case PutRow():
                    self._put_row(edit)
                case DeleteRow():
                    self._delete_row(edit)
                case SetOverlap():
                    self._set_overlap(edit)
        except (NotFoundError, RefusedError):
            self._mirror.reread([edit.task])
            if self._mirror.tasks.get(edit.task) != before:
                raise StaleError(f"Task {edit.task} changed while it was being written.") from None
            raise

    def _put_row(self, edit: PutRow) -> None:
        # Without the last slash, Label Studio takes a fifth longer.
        method, path = ("PATCH", f"{edit.row}/") if edit.row else ("POST", "")
        written = Row.read(self._studio.call(method, f"/api/predictions/{path}", _body(edit)))
        self._note_rows(edit.task, written.id, written)

    def _delete_row(self, edit: DeleteRow) -> None:
        """One at a time: bulk deletes lock SQLite, and take other models' rows with them."""
        with contextlib.suppress(NotFoundError):
            self._studio.call("DELETE", f"/api/predictions/{edit.row}/")
        self._note_rows(edit.task, edit.row)

    def _note_rows(self, task_id: int, without: int, *added: Row) -> None:
        task = self._mirror.tasks[task_id]
        rows = [*(row for row in task.rows if row.id != without), *added]
        self._mirror.note(replace(task, rows=tuple(sorted(rows, key=lambda row: row.id))))

    def _set_overlap(self, edit: SetOverlap) -> None:
        task, noted = self._mirror.tasks[edit.task], self._file.state.original_overlaps
        self._file.update(original_overlaps=noted | {task.id: edit.original})
        people = {one.user for one in task.annotations if not one.is_skip}
        is_labeled = len(people) >= (edit.overlap or edit.original)
        if (task.overlap, task.is_labeled) != (edit.overlap, is_labeled):
            body = {"overlap": edit.overlap, "is_labeled": is_labeled}
            self._studio.call("PATCH", f"/api/tasks/{task.id}/", body)
            self._mirror.note(replace(task, overlap=edit.overlap, is_labeled=is_labeled))
        if edit.overlap == edit.original:
            self._file.update(original_overlaps={t: n for t, n in noted.items() if t != task.id})

    def _add_guesses(self, guesses: Mapping[int, PreAnnotation]) -> Iterator[float]:
        edits = [
            PutRow(task, None, GUESS_VERSION, guess.confidence, guess.result)
            for task, guess in sorted(guesses.items())
        ]
        if not (size := self._import_size(len(edits))):
            yield from self.apply(edits)
            return
        for start in range(0, len(edits), size):
            batch = edits[start : start + size]
            # An import neither returns its rows nor marks their tasks as changed.
            with self._mirror.rereading([edit.task for edit in batch]):
                reply = self._studio.call("POST", self._import_path, list(map(_body, batch)))
                quiet_until = time.monotonic() + QUIET_SECONDS
            if reply["created"] != len(batch):
                raise RefusedError("Label Studio dropped some pre-annotations. See its log.")
            yield quiet_until - time.monotonic()

    def _import_size(self, count: int) -> int:
        """0 if the rows are better written one at a time."""
        if count < IMPORT_WORTH:
            return 0
        if self._imports_cheaply():
            return IMPORT_BATCH
        recounted = count + sum(bool(t.rows or t.annotations) for t in self._mirror.tasks.values())
        return count if recounted <= RECOUNT_LIMIT else 0

    def _imports_cheaply(self) -> bool:
        """Whether an import recounts only its own tasks. By default it recounts all of them.

        Only the wording of a refusal tells a token's holder that CHEAP_IMPORTS is switched on.
        """
        try:
            self._studio.call("POST", self._import_path, [{"task": 0, "result": []}])
        except RefusedError as error:
            return "task ID 0 not found in project" in str(error)
        return False


def _body(edit: PutRow) -> Json:
    return {
        "task": edit.task,
        "model_version": edit.version,
        "result": edit.result,
        "score": edit.score,
        "neighbors": QUEUE_MARK if edit.is_queue else None,
    }
