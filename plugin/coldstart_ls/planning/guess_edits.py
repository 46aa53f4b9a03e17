"""The edits that leave each remaining image one current pre-annotation, and no other row."""

import heapq
from collections.abc import Iterator
from datetime import timedelta
from typing import Literal

from coldstart_ls.planning.classifier import Classifier
from coldstart_ls.planning.edits import AddGuesses, DeleteRow, Edit, PutRow
from coldstart_ls.planning.facts import Facts
from coldstart_ls.planning.notes import rows_on_screen
from coldstart_ls.planning.queue import SHORT_WINDOW
from coldstart_ls.reading.tasks import GUESS_VERSION, Row, Task

GRACE = timedelta(minutes=5)
"""How long a row outlives its use, since someone may have it on screen in the Data Manager."""
CONFIDENCE_SHIFT = 0.05

Refresh = Literal["all", "changed", "front", "none"]
"""Which standing guesses are rewritten: all that differ; those whose class has changed or whose
confidence has shifted; of those, the ones that a reviewer meets next; or none."""


def guess_edits(facts: Facts, classifier: Classifier, add: bool, refresh: Refresh) -> list[Edit]:
    """With `add`, the images that have no guess get one."""
    hidden = facts.held.union(facts.state.audit)
    rows = {
        task.id: task.newest("guess") or task.newest("blank")
        for task in facts.tasks.values()
        if task.id not in hidden
        and _wants_guess(facts, task)
        and (refresh != "none" if task.newest("guess") else add)
    }
    guesses = classifier.pre_annotations(list(rows))
    front: set[int] = set()
    if refresh == "front":
        stored = {task: row.score or 0 for task, row in rows.items() if row}
        front.update(heapq.nsmallest(SHORT_WINDOW, stored, stored.__getitem__))
        front.update(heapq.nsmallest(SHORT_WINDOW, guesses, lambda t: guesses[t].confidence))

    def urgency(task: int, row: Row) -> int | None:
        guess = guesses[task]
        if row.kind == "blank":
            return 0
        if refresh == "front" and task not in front:
            return None
        if [one["value"] for one in row.result] != [one["value"] for one in guess.result]:
            return 1
        has_shifted = abs((row.score or 0) - guess.confidence) > CONFIDENCE_SHIFT
        return 2 if has_shifted or (refresh == "all" and row.result != guess.result) else None

    reused = {task: row for task, row in rows.items() if row and task in guesses}
    due = [(u, task) for task, row in reused.items() if (u := urgency(task, row)) is not None]
    missing = {task: guess for task, guess in guesses.items() if task not in reused}
    edits: list[Edit] = [AddGuesses(missing)] if missing else []
    return edits + [
        PutRow(task, reused[task].id, GUESS_VERSION, guesses[task].confidence, guesses[task].result)
        for _, task in sorted(due)
    ]


def tidy_edits(facts: Facts, classifier: Classifier) -> Iterator[Edit]:
    """A guess that an annotation started from stays, as the record of what was shown."""
    has_unlearnt = classifier.leader is not None and not classifier.learners
    holds = (hold for hold in facts.state.holds if hold.task in facts.tasks)
    on_screen = {row.id for hold in holds for row in rows_on_screen(hold, facts.tasks[hold.task])}
    for task in facts.tasks.values() if has_unlearnt else facts.tasks.in_use:
        parents = {annotation.parent_row for annotation in task.annotations}
        current = task.newest("guess") if _wants_guess(facts, task) else None
        for row in task.rows:
            if row.kind == "foreign" or row is task.newest("queue") or row.id in on_screen:
                continue
            is_old = facts.now - row.changed >= GRACE
            if row.kind == "guess" and (
                row.id in parents or (row is current and not (has_unlearnt and is_old))
            ):
                if row.version != GUESS_VERSION:
                    yield PutRow(task.id, row.id, GUESS_VERSION, row.score, row.result)
            elif is_old or task.annotations or row.kind != "blank":
                yield DeleteRow(task.id, row.id)


def _wants_guess(facts: Facts, task: Task) -> bool:
    is_answered = any(one.result and not one.is_skip for one in task.annotations)
    return not (is_answered or task.has_lost_file) and task.id not in facts.labelled
