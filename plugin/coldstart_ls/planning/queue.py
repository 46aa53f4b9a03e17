"""What Label All Tasks should serve now: which tasks, in what order, and where it stops."""

import heapq
import random
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from coldstart_ls.client import Json
from coldstart_ls.planning.facts import Facts
from coldstart_ls.reading.tasks import GUESS_VERSION, Task, Tasks

BY_SCORE = "Uncertainty sampling"
WINDOW = 100
"""Tasks ranked ahead, which is how long the queue outlives the backend."""
FRONT = 2
"""Places picked anew after each label. The rest is picked anew when annotators pause."""
ENDGAME = 2
"""The last places are not swapped after a label: in mid-swap, a colleague could find none."""
SHORT_WINDOW = 10
STOPS = 2

Picker = Callable[[int, Collection[int], Collection[int], bool], list[int]]
"""As `PoolLearner.pick`."""


@dataclass(frozen=True)
class Queue:
    order: Sequence[int] = ()
    shared: Sequence[int] = ()
    """Tasks that one person has taken or labelled, and that still want another."""
    stops: Sequence[int] = ()
    overlaps: Mapping[int, int] = field(default_factory=dict)
    """The tasks that are not to have their own overlap."""
    stream: Json = field(default_factory=dict)
    """The project's settings."""
    is_ranked: bool = False
    """Under those settings, the stream follows the queue rows."""


def standing_order(tasks: Tasks) -> list[int]:
    """The open tasks that Label Studio holds ranks for, in its order."""
    rows = ((task.newest("queue"), task) for task in tasks.in_use if task.is_open and task.overlap)
    ranked = [(row.score, task.id) for row, task in rows if row and row.score is not None]
    return [task for _, task in sorted(ranked)]


def plan_queue(
    facts: Facts, pick: Picker, previous: Sequence[int], has_learnt: bool, is_published: bool
) -> Queue:
    """The `previous` order is kept, but for its front if the learner `has_learnt` since.

    `is_published` says that every remaining image has been given its pre-annotation.
    """
    tasks, tally, stream = facts.tasks, facts.tally, facts.project.stream
    audit = [t for t in facts.state.audit if t in tasks and tasks[t].is_open]
    shared = [] if tally.is_reviewing else _shared(facts)
    if tally.is_spent and not (audit or shared):
        has_guesses = any(task.newest("guess") for task in tasks.values())
        version = GUESS_VERSION if has_guesses and is_published else facts.title
        if not tally.is_reviewing:
            # With no sampling rule the stream serves nothing, whatever happens to the tasks.
            stops = _standing_stops(facts, ()) if stream["sampling"] else []
            closed = {"sampling": None, "model_version": version}
            return Queue((), (), stops, _locks(facts, stops, facts.project.overlap > 1), closed)
        if version == GUESS_VERSION and not facts.state.promoted:
            # The guesses' own confidences are the right order, so no rank is needed.
            return Queue(stream={"model_version": version, "sampling": BY_SCORE})

    places = _places(facts)
    abandoned = _abandoned(facts, places)
    on_top = [task for task in audit if task not in facts.held]
    order = on_top + _order(facts, pick, previous, has_learnt, places, abandoned)
    # Label Studio keeps a task locked for whoever left it, so others need room beside them.
    overlaps = {t: facts.own_overlap(tasks[t]) + abandoned[t] for t in order if t in abandoned}
    stops = []
    if not tally.is_reviewing:
        stops = _stops(facts, order)
        overlaps |= _locks(facts, stops, facts.project.overlap > 1 or len(stops) < STOPS)
    ranked = {"model_version": facts.title, "sampling": BY_SCORE, "show_overlap_first": False}
    return Queue(order, shared, stops, overlaps, ranked, is_ranked=True)


def _places(facts: Facts) -> int:
    """The queue's length. It never exceeds the budget left, so an outage cannot overshoot."""
    tally = facts.tally
    if tally.is_spent:
        return SHORT_WINDOW if tally.is_reviewing else 0
    held = facts.held.difference(facts.state.audit)
    return max(min(tally.budget - tally.used, WINDOW) - len(held), 0)


def _abandoned(facts: Facts, places: int) -> Counter[int]:
    """How many people have walked away from each task.

    One that is only presumed to be taken does no harm until so few places are left that all of
    them could be locked.
    """
    could_stall = places <= sum(not hold.is_seen for hold in facts.holds)
    return Counter(
        hold.task
        for hold in facts.holds
        if not facts.is_fresh(hold) and (hold.is_seen or could_stall)
    )


def _order(
    facts: Facts,
    pick: Picker,
    previous: Sequence[int],
    has_learnt: bool,
    places: int,
    abandoned: Collection[int],
) -> list[int]:
    """Tasks that people may hold, then the admin's, then the learner's, then any that are left."""
    tasks, state = facts.tasks, facts.state
    taken = facts.held.union(state.audit)
    presumed = [hold.task for hold in facts.holds if not hold.is_seen and facts.is_fresh(hold)]
    order: list[int] = []

    def extend(candidates: Iterable[int], barred: Collection[int] = abandoned) -> None:
        for task in candidates:
            if len(order) == places:
                return
            is_free = task not in taken and task not in barred and task not in order
            if is_free and task in tasks and facts.can_be_served(tasks[task]):
                order.append(task)

    extend([*presumed, *state.promoted])
    first = list(order)

    def picks(count: int) -> list[int]:
        closed = [task for task in tasks.in_use if not task.is_open]
        seen = {t.id for t in closed if any(one.origin == "person" for one in t.annotations)}
        excluded = [*abandoned, *(task.id for task in closed if task.id not in seen)]
        return pick(count, [*taken, *first, *seen], excluded, facts.tally.is_reviewing)

    if has_learnt and places - len(first) > ENDGAME:
        extend(picks(FRONT))
    extend(previous)
    if len(order) < places:
        extend(picks(places - len(first)))
    if len(order) < places:  # Nobody waits for the encoder.
        extend(random.Random(facts.settings.seed).sample(sorted(tasks), len(tasks)))
    extend(abandoned, barred=())
    return order


def _shared(facts: Facts) -> list[int]:
    unfinished = [
        task.id
        for task in facts.tasks.in_use
        if (task.id in facts.labelled or (task.is_open and task.id in facts.held))
        and not task.is_labeled
        and facts.own_overlap(task) > 1
    ]
    # Label Studio finds half-labelled tasks by itself, unless a task that two people skipped
    # comes first. So a few of them are enough.
    return sorted(unfinished, key=lambda task: task not in facts.held)[:SHORT_WINDOW]


def _standing_stops(facts: Facts, order: Collection[int]) -> list[int]:
    busy = {*order, *(hold.task for hold in facts.holds)}
    return [
        task.id
        for task in facts.tasks.in_use
        if task.is_open
        and task.id not in busy
        and (row := task.newest("queue"))
        and (row.score is None or not task.overlap)
    ][:STOPS]


def _stops(facts: Facts, order: Collection[int]) -> list[int]:
    """The tasks that end the stream while the backend is away.

    Label Studio serves random tasks once none has a queue row, but says "No more tasks" while one
    that has is locked. A task with overlap 0 is locked for everyone.
    """
    stops = _standing_stops(facts, order)
    if len(stops) == STOPS:
        return stops
    busy, once_held = {*order, *stops, *facts.held}, {hold.task for hold in facts.holds}
    spare = [task for task in facts.tasks.values() if task.is_open and task.id not in busy]

    def drawbacks(task: Task) -> tuple[bool, bool, bool, str]:
        is_usable = task.id not in facts.left_out
        # By key, so that deleting a run of neighbouring tasks seldom takes both.
        return task.id in once_held, task.newest("queue") is not None, is_usable, task.key

    return stops + [task.id for task in heapq.nsmallest(STOPS - len(stops), spare, drawbacks)]


def _locks(facts: Facts, stops: Sequence[int], lock_passed: bool) -> dict[int, int]:
    """Where a task goes to several people, or there is no stop, Label Studio serves the tasks
    that others passed over. That would take the stream past the budget.
    """
    passed = [
        task.id
        for task in (facts.tasks.in_use if lock_passed else ())
        if task.annotations
        and task.id not in facts.labelled
        and not any(one.origin == "accepted" and one.result for one in task.annotations)
        and (not task.is_labeled or task.id in facts.state.original_overlaps)
    ]
    return dict.fromkeys([*stops, *passed], 0)
