"""Making Label Studio's rank rows and stop task match the planned queue."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from coldstart_ls.planning import ranks
from coldstart_ls.planning.model import Answer
from coldstart_ls.reading.mirror import Task
from coldstart_ls.reading.rows import RETIRED_VERSION, same_answers
from coldstart_ls.writing.writer import Writer

NO_ANSWER = Answer([], 0.0)


@dataclass(frozen=True)
class Queue:
    order: Sequence[int]
    stop: int | None
    title: str
    """Label Studio sorts by the rows whose version is the model's title."""


def write_queue(
    queue: Queue,
    tasks: Mapping[int, Task],
    writer: Writer,
    answers: Callable[[Sequence[int]], Mapping[int, Answer]],
    fresh_results: int,
    just_served: Callable[[int], bool],
) -> None:
    """Write the stop first and then the front, so that the stream is right at every moment.

    The Data Manager prefills from a task's rank row, so that row carries the pre-annotation.
    It is kept current in the first `fresh_results` places.
    """
    ranked = {task.id: row for task in tasks.values() if task.rows and (row := task.rank)}
    current = {task: row.score for task, row in ranked.items()}
    wanted = {queue.stop: ranks.STOP_SCORE} if queue.stop else {}
    wanted |= ranks.scores(queue.order, current)
    leaving = [task for task in ranked if task not in wanted and not tasks[task].is_labeled]
    leaving.sort(key=lambda task: (tasks[task].overlap > 0, current[task]))  # A stop frees nothing.
    found = answers([*wanted, *leaving])

    def retire_last() -> bool:
        """False if an annotator got the task first, so that its place is not free after all."""
        # Not deleted yet: if someone has the task open, their submit names this row, and
        # Label Studio rejects an annotation whose row is gone.
        task = leaving.pop()
        if not just_served(task):
            writer.put(tasks[task], ranked[task], RETIRED_VERSION, found.get(task, NO_ANSWER))
        return not just_served(task)

    if queue.stop:
        writer.lock(tasks[queue.stop])
    for place, (task, score) in enumerate(wanted.items()):
        row, result = ranked.get(task), found.get(task, NO_ANSWER).result
        stale = row and place <= fresh_results and not same_answers(row.result, result)
        if row and not stale and (row.score, row.version) == (score, queue.title):
            continue
        # Out before in: a crash between the two must not leave more ranked than the budget has.
        if not row and task != queue.stop and leaving and not retire_last():
            continue
        spare = next((r for r in tasks[task].rows if r.version == RETIRED_VERSION), None)
        writer.rank(tasks[task], row or spare, queue.title, score, result)
    while leaving:
        retire_last()
