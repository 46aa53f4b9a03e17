"""Bringing the state up to date with what annotators took and what the admin asked for."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from coldstart_ls.planning.facts import HOLD
from coldstart_ls.reading.project import Project
from coldstart_ls.reading.tasks import Row, Task, Tasks
from coldstart_ls.state import Hold, State

LOCK = timedelta(hours=24)
"""How long Label Studio keeps a task for the person to whom it gave it."""
TEAM = 5
"""People who may have taken a task while the backend could not see it."""


@dataclass(frozen=True)
class Serve:
    """A task whose guess Label Studio asked for."""

    task: int
    newest_row: int
    """0 if the task had none. Only then does opening it from the Data Manager ask, too."""
    is_annotated: bool


@dataclass(frozen=True)
class Request:
    """Tasks to put first, or the size of a new audit sample. 0 cancels the audit."""

    promote: Sequence[int] = ()
    audit: int | None = None


def presume_holds(state: State, ranked: Sequence[int], now: datetime, renew: bool) -> State:
    """The first of the `ranked` tasks may have been taken while the backend could not see it.

    Those presumed earlier may be locked still, so people may have passed them for later ones.
    """
    lapsed = {hold.task for hold in state.holds if now - hold.since >= HOLD}
    front = [task for task in ranked if task not in lapsed][:TEAM]
    front += [task for task in ranked if task in lapsed and renew]
    holds = [hold for hold in state.holds if hold.is_seen or not (renew and hold.task in front)]
    known = {hold.task for hold in holds if not (hold.is_seen and renew)}
    holds += [Hold(task=task, since=now, is_seen=False) for task in front if task not in known]
    return state.model_copy(update={"holds": tuple(holds)})


def note_holds(state: State, serves: Sequence[Serve], tasks: Tasks, now: datetime) -> State:
    holds, known = list(state.holds), {hold.task for hold in state.holds}
    for serve in serves:
        if serve.newest_row:
            holds = [hold for hold in holds if hold.is_seen or hold.task != serve.task]
            holds.append(Hold(task=serve.task, since=now, after_row=serve.newest_row))
        elif serve.task not in known:
            holds.append(Hold(task=serve.task, since=now - HOLD, is_seen=False))
    named = (_with_user(hold, tasks[hold.task]) for hold in holds if hold.task in tasks)
    # Someone who loads their task again has only the newer row on screen.
    newest = {
        (hold.task, hold.user, 0 if hold.user else hold.after_row): hold for hold in named
    }.values()
    lasting = (h for h in newest if now - h.since < LOCK and not _is_answered(h, tasks[h.task]))
    return state.model_copy(update={"holds": tuple(lasting)})


def note_requests(
    state: State, requests: Sequence[Request], tasks: Tasks, embedded: Collection[int], seed: int
) -> State:
    promoted, audit = state.promoted, state.audit
    for request in requests:
        promoted = (*request.promote, *promoted)
        if request.audit is not None:
            held = {hold.task for hold in state.holds if hold.is_seen}
            pool = [t for t in embedded if t in tasks and tasks[t].is_open and t not in held]
            sample = random.Random(seed).sample(pool, min(request.audit, len(pool)))
            audit = (*(t for t in audit if t in tasks and not tasks[t].is_open), *sample)
    promoted = tuple(t for t in dict.fromkeys(promoted) if t in tasks and tasks[t].is_open)
    return state.model_copy(update={"promoted": promoted, "audit": audit})


def note_overlap(state: State, project: Project) -> State:
    """A task whose overlap the backend has changed gets the project's new one back."""
    originals = {
        task: project.overlap if overlap == state.project_overlap else overlap
        for task, overlap in state.original_overlaps.items()
    }
    return state.model_copy(
        update={"original_overlaps": originals, "project_overlap": project.overlap}
    )


def rows_on_screen(hold: Hold, task: Task) -> list[Row]:
    """Those that the holder's submit may name. Label Studio rejects it if that row is gone."""
    later = [row for row in task.rows if row.id > hold.after_row and row.kind != "queue"]
    return later if hold.is_seen else []


def _with_user(hold: Hold, task: Task) -> Hold:
    """Label Studio does not say who holds a task. But it stores our reply under their name.

    The name lasts until the task's next change.
    """
    rows = rows_on_screen(hold, task)
    if hold.user is not None or len(rows) != 1:
        return hold
    changes = [*(one.changed for one in task.annotations), *(row.changed for row in task.rows)]
    is_last = rows[0].changed == max(changes)
    return hold.model_copy(update={"user": task.last_user}) if is_last else hold


def _is_answered(hold: Hold, task: Task) -> bool:
    if hold.user is not None:
        return any(one.user == hold.user for one in task.annotations)
    if not hold.is_seen:
        return bool(task.annotations)
    shown = {row.id for row in rows_on_screen(hold, task)}
    return bool(shown) and shown <= {one.parent_row for one in task.annotations}
