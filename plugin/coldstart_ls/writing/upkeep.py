"""The slow writes: pre-annotating the remaining images, and clearing out old rows.

Both are generators that make one write a step, so that a new label can interrupt them.
"""

import time
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta

from coldstart_ls.planning.model import Model
from coldstart_ls.reading.mirror import Mirror, Task
from coldstart_ls.reading.rows import RETIRED_VERSION, Row, same_answers
from coldstart_ls.writing.writer import Writer

GRACE = timedelta(minutes=5)
"""How long a row outlives its use while someone may still have it on screen."""
CONFIDENCE_SHIFT = 0.05
IMPORT_WORTH = 100
IMPORT_BATCH = 500
# On SQLite, a request that an import locked out tries again a second later. That try must get in.
QUIET_SECONDS = 1.5
# Unless imports are cheap, each one recounts every task that has a row, and holds up annotators.
RECOUNT_LIMIT = 6000


def publish(
    model: Model, mirror: Mirror, hidden: Collection[int], writer: Writer, replace: str
) -> Iterator[None]:
    """Give each task that is neither labelled nor `hidden` one pre-annotation.

    `replace` says which existing rows are rewritten: "all" that are not from this model, those
    whose answer has "changed", or "none".
    """
    tasks = mirror.tasks

    def is_due(task: Task) -> bool:
        row = _reusable_row(task)
        if row is None or not row.is_pre_annotation:
            return True
        return replace != "none" and row.version != model.version

    remaining = (t for t in tasks.values() if not t.is_labeled and t.id not in hidden)
    answers = model.answers([task.id for task in remaining if is_due(task)])
    missing = sorted(task for task in answers if not _reusable_row(tasks[task]))
    for batch in _batches(missing, tasks, writer):
        with mirror.importing(batch):
            writer.put_many(model.version, {task: answers.pop(task) for task in batch})
            quiet_until = time.monotonic() + QUIET_SECONDS
        time.sleep(max(quiet_until - time.monotonic(), 0))
        yield
    rows = {task: _reusable_row(tasks[task]) for task in answers}

    def urgency(task: int) -> int | None:
        row, answer = rows[task], answers[task]
        if row is None or not row.is_pre_annotation:
            return 0
        if not same_answers(row.result, answer.result):
            return 1
        moved = abs(row.score - answer.confidence) > CONFIDENCE_SHIFT
        return 2 if moved or replace == "all" else None

    # Rewritten in place, which leaves no gap, no duplicate and no dangling id.
    for _, task in sorted((u, task) for task in answers if (u := urgency(task)) is not None):
        writer.put(tasks[task], rows[task], model.version, answers[task])
        yield


def sweep(
    tasks: Mapping[int, Task], writer: Writer, now: datetime, has_head: bool
) -> Iterator[None]:
    """Leave each task one rank and one pre-annotation at most, and a finished task neither.

    A row that an annotation started from stays, as the record of what the annotator was shown.
    """
    for task in tasks.values():
        ours = [row for row in task.rows if row.is_ours]
        if not ours:
            continue
        parents = {annotation["parent_prediction"] for annotation in task.annotations}
        newest = _reusable_row(task)
        for row in ours:
            if row.id in parents or (row is task.rank and not task.is_labeled):
                continue
            if not task.is_labeled:
                if row is newest and row.is_pre_annotation and has_head:
                    continue
                # A newer row from the stream means that its only holder has loaded the task again.
                replaced = row is not newest and row.version != RETIRED_VERSION and task.overlap < 2
                if not replaced and now - row.changed < GRACE:
                    continue
            writer.delete(task, row)
            yield


def _batches(missing: list[int], tasks: Mapping[int, Task], writer: Writer) -> list[list[int]]:
    """The imports to make. Tasks in none of them are written one at a time."""
    if len(missing) < IMPORT_WORTH:
        return []
    if writer.imports_cheaply():
        return [missing[at : at + IMPORT_BATCH] for at in range(0, len(missing), IMPORT_BATCH)]
    recounted = len(missing) + sum(bool(task.rows or task.annotations) for task in tasks.values())
    return [missing] if recounted <= RECOUNT_LIMIT else []


def _reusable_row(task: Task) -> Row | None:
    rows = (row for row in task.rows if row.is_ours and not row.is_rank)
    return max(rows, key=lambda row: (row.is_pre_annotation, row.id), default=None)
