"""What a plan is made from."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from coldstart_ls.reading.project import Project
from coldstart_ls.reading.tasks import Task, Tasks
from coldstart_ls.settings import ProjectSettings
from coldstart_ls.state import Hold, State

HOLD = timedelta(minutes=2)
"""How long a task that someone has open keeps its place in the budget."""


@dataclass(frozen=True)
class Tally:
    """Where the project stands against its budget."""

    used: int = 0
    budget: int = 0
    is_spent: bool = False
    """The budget is used, or no image is left to use it on."""
    is_reviewing: bool = False


@dataclass(frozen=True)
class Facts:
    project: Project
    title: str
    """The model's. Label Studio orders tasks by the rows that have it as their version."""
    settings: ProjectSettings
    state: State
    tasks: Tasks
    labelled: frozenset[int]
    left_out: Collection[int]
    now: datetime

    @cached_property
    def tally(self) -> Tally:
        """Labels of the audit sample teach the head, but do not count against the budget."""
        used = len(self.labelled.difference(self.state.audit))
        pool = len(self.tasks) - sum(task not in self.labelled for task in self.left_out)
        budget = min(self.settings.budget_of(len(self.tasks)), pool)
        is_left = self.held or any(map(self.can_be_served, self.tasks.values()))
        is_spent = used >= budget or not is_left
        return Tally(used, budget, is_spent, is_spent and self.settings.after_budget == "review")

    @cached_property
    def holds(self) -> list[Hold]:
        """Those that may still bring a task its first label."""
        # Where a task goes to two people, one may still hold it after the other has skipped it.
        return [
            hold
            for hold in self.state.holds
            if hold.task in self.tasks
            and hold.task not in self.labelled
            and (self.tasks[hold.task].is_open or self.project.overlap > 1)
        ]

    @cached_property
    def held(self) -> frozenset[int]:
        """The tasks that people are known to have taken a moment ago."""
        return frozenset(hold.task for hold in self.holds if hold.is_seen and self.is_fresh(hold))

    def is_fresh(self, hold: Hold) -> bool:
        return self.now - hold.since < HOLD

    def can_be_served(self, task: Task) -> bool:
        return task.is_open and task.id not in self.left_out

    def own_overlap(self, task: Task) -> int:
        """The task's overlap without the backend's changes."""
        return self.state.original_overlaps.get(task.id, task.overlap or self.project.overlap)
