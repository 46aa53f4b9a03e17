"""The edits that turn what Label Studio holds into the planned queue.

They come in an order that keeps the stream right after each one, so that neither an annotator's
request nor a crash in between finds a false stop or a place too many.
"""

from collections.abc import Iterator
from typing import NamedTuple

from coldstart_ls.planning import ranks
from coldstart_ls.planning.edits import DeleteRow, Edit, PutRow, SetOverlap, SetStream
from coldstart_ls.planning.facts import Facts
from coldstart_ls.planning.queue import Queue, standing_order
from coldstart_ls.reading.tasks import BLANK_VERSION, Task

URGENT_PLACES = 10


class QueueEdits(NamedTuple):
    urgent: list[Edit]
    later: list[Edit]


def queue_edits(facts: Facts, queue: Queue) -> QueueEdits:
    tasks, order = facts.tasks, queue.order
    changed = {k: v for k, v in queue.stream.items() if facts.project.stream[k] != v}
    stream: list[Edit] = [SetStream(changed)] if changed else []
    if stream and not queue.is_ranked:
        return QueueEdits(stream, [])  # The queue rows must outlast the settings that need them.

    rows = {task.id: row for task in tasks.in_use if (row := task.newest("queue"))}
    standing, wanted = standing_order(tasks), {*order, *queue.shared, *queue.stops}
    leaving = [task for task in standing if task not in wanted and task not in facts.held]

    urgent: list[Edit] = []
    for task in (*queue.stops, *queue.shared):
        urgent += [*_overlap(facts, queue, tasks[task]), *_enqueue(facts, tasks[task], None)]
    for task in sorted(rows.keys() - wanted - set(leaving)):
        urgent += _dequeue(facts, tasks[task])
    others = {*queue.overlaps, *facts.state.original_overlaps, *rows} & tasks.keys()
    for task in sorted(others - wanted):
        urgent += _overlap(facts, queue, tasks[task])

    ranked = set(order).intersection(standing)
    while leaving and len(ranked) + len(leaving) > len(order):
        urgent += _dequeue(facts, tasks[leaving.pop()])
    later: list[Edit] = []
    current = {task: rows[task].score or 0 for task in standing if task in order or task in leaving}
    for place, (task, score) in enumerate(ranks.scores(order, current, URGENT_PLACES).items()):
        edits = urgent if place < URGENT_PLACES else later
        if task not in ranked and len(ranked) + len(leaving) == len(order):
            edits += _dequeue(facts, tasks[leaving.pop()])
        ranked.add(task)
        edits += [*_enqueue(facts, tasks[task], score), *_overlap(facts, queue, tasks[task])]
    return QueueEdits(urgent + stream, later)


def _enqueue(facts: Facts, task: Task, score: float | None) -> Iterator[Edit]:
    """A queue row holds no guess, since its score would then pass for that guess's confidence."""
    row = task.newest("queue")
    if not row or (row.version, row.score, row.result) != (facts.title, score, []):
        if not row and all(hold.task != task.id for hold in facts.state.holds):
            row = task.newest("blank")  # A holder's must stay as it is, for their submit.
        yield PutRow(task.id, row.id if row else None, facts.title, score, is_queue=True)


def _dequeue(facts: Facts, task: Task) -> Iterator[Edit]:
    """A submit copies the task's queue row into the export, so a served task loses it at once."""
    if row := task.newest("queue"):
        if task.id in facts.held or task.annotations or row.score is None:
            yield DeleteRow(task.id, row.id)
        else:
            # Someone may have opened the task from the Data Manager. Their submit would name this
            # row, and Label Studio rejects an annotation whose row is gone.
            yield PutRow(task.id, row.id, BLANK_VERSION)


def _overlap(facts: Facts, queue: Queue, task: Task) -> Iterator[Edit]:
    own = facts.own_overlap(task)
    wanted = queue.overlaps.get(task.id, own)
    is_noted = task.id in facts.state.original_overlaps
    # Label Studio sometimes takes a task with overlap 0 for finished, which ends it as a stop.
    is_lost = task.is_labeled and not (task.annotations or task.overlap)
    if task.overlap != wanted or is_lost or is_noted != (wanted != own):
        yield SetOverlap(task.id, wanted, own)
