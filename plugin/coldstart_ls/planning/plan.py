"""Which tasks should be in the queue now, and in what order."""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from coldstart_ls.planning import ranks
from coldstart_ls.planning.model import Learning
from coldstart_ls.reading.mirror import Task
from coldstart_ls.store import State

UNSEEN_HOLDERS = 3


@dataclass(frozen=True)
class Tally:
    """Where the project stands against its budget."""

    labelled: frozenset[int]
    used: int
    budget: int
    review: bool

    @property
    def is_spent(self) -> bool:
        return self.used >= self.budget

    @property
    def places(self) -> int:
        """The queue's length. It never exceeds the budget left, so an outage cannot overshoot."""
        left = ranks.WINDOW if self.review and self.is_spent else self.budget - self.used
        return min(max(left, 0), ranks.WINDOW)


@dataclass(frozen=True)
class Request:
    """Tasks to put first, or the size of a new audit sample. 0 cancels the audit."""

    promote: Sequence[int] = ()
    audit: int | None = None


def grant(
    wish: Request, state: State, tasks: Mapping[int, Task], embedded: Collection[int]
) -> None:
    """Note what the admin asked for on the dashboard."""
    state.promoted = [*wish.promote, *state.promoted]
    if wish.audit is not None:
        state.audit = [task for task in state.audit if task in tasks and not tasks[task].is_open]
        pool = [t.id for t in tasks.values() if t.is_open and t.id in embedded]
        pool = [task for task in pool if task not in state.in_hand]
        state.audit += random.sample(pool, min(wish.audit, len(pool)))


def note_served(served: Sequence[int], state: State, tasks: Mapping[int, Task]) -> None:
    """Add to the tasks that annotators hold, and drop the held and promoted ones that are done."""
    for chosen, more in ((state.in_hand, served), (state.promoted, ())):
        chosen[:] = [t for t in dict.fromkeys([*chosen, *more]) if t in tasks and tasks[t].is_open]


def standing_order(tasks: Mapping[int, Task]) -> list[int]:
    """The open tasks that Label Studio holds ranks for, in its order."""
    ranked = [(row.score, t.id) for t in tasks.values() if t.rows and t.is_open and (row := t.rank)]
    return [task for score, task in sorted(ranked) if score <= ranks.LAST_SCORE]


def plan_queue(
    tasks: Mapping[int, Task],
    learning: Learning | None,
    tally: Tally,
    state: State,
    rewrite: bool,
    sees_holders: bool,
) -> list[int]:
    """Tasks that annotators hold, then the audit's and the admin's, then the learner's.

    A held task keeps its place: its lock outlasts its rank, so its label is coming either way.
    """
    standing = standing_order(tasks)
    # With pre-labelling off, Label Studio never says which task it served.
    held = state.in_hand if sees_holders else standing[:UNSEEN_HOLDERS]
    audit = [task for task in state.audit if task in tasks and tasks[task].is_open]
    on_top = set(audit)
    fixed = [task for task in dict.fromkeys([*held, *state.promoted]) if task not in on_top]
    fixed = fixed[: tally.places]
    places = tally.places - len(fixed)
    taken = on_top.union(fixed)
    fresh = []
    if learning and places:
        passed = [t.id for t in tasks.values() if not t.is_open and t.id not in tally.labelled]
        fresh = learning.queue(places, [*taken, *passed], tally.review and tally.is_spent)
    anew = rewrite and learning and places > ranks.ENDGAME
    kept = [] if anew else [task for task in standing if task not in taken]
    return [*audit, *fixed, *ranks.merge(fresh, kept, places)]


def pick_stop(
    tasks: Mapping[int, Task],
    order: Sequence[int],
    avoid: Collection[int],
    left_out: Collection[str],
) -> int | None:
    """The task that ends the stream.

    Label Studio serves random tasks once no ranked one is left, but says "No more tasks" while a
    ranked one is locked. A task with overlap 0 is locked for everyone.
    """
    busy = {*order, *avoid}
    spare = (task for task in tasks.values() if task.is_open and task.id not in busy)
    best = max(spare, key=lambda t: (t.overlap == 0, t.key in left_out, t.id), default=None)
    return best.id if best else None
