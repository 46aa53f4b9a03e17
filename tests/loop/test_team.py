"""A team does anything at all, in any order, and the loop keeps its promises."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from fake_backend import FakeBackend, Killed
from fake_studio import FakeLab
from lab import Project

HOLD = 120
POLL = 10
people = st.integers(0, 2)
is_running = precondition(lambda team: team.backend.service)


class Team(RuleBasedStateMachine):
    """Keeps its own books, from what people did and saw."""

    @initialize(
        images=st.sampled_from([6, 14, 30]),
        budget=st.integers(1, 8),
        overlap=st.sampled_from([1, 1, 2]),
    )
    def connect(self, images, budget, overlap):
        self.folder, self.patch, self.lab = (
            tempfile.TemporaryDirectory(),
            pytest.MonkeyPatch(),
            FakeLab(),
        )
        self.backend = FakeBackend(self.lab, Path(self.folder.name), self.patch).start()
        self.project = Project(self.lab, images, maximum_annotations=overlap)
        self.project.connect(self.backend, budget=budget, prefill="always")
        self.people = [self.lab.annotator() for _ in range(3)]
        self.budget, self.has_webhook, self.started_at = budget, True, -HOLD - POLL
        self.screens = {}
        self.taken_at = {}
        """By person and task, until they answer it."""
        self.allowance = budget
        """How many more new images may be handed out."""
        self.unseen = self.deleted_unseen = 0
        self.is_current = False
        self.backend.wait()
        self.caught_up()

    def teardown(self):
        if hasattr(self, "backend"):
            self.backend.kill()
            self.patch.undo()
            self.folder.cleanup()

    @property
    def labelled(self):
        return {one["task"] for one in self.lab.annotations.where(was_cancelled=False)}

    def held(self, seconds):
        recent = (
            task for (_, task), at in self.taken_at.items() if self.lab.seconds - at < seconds
        )
        return set(recent) & self.lab.tasks.keys() - self.labelled

    def caught_up(self):
        """The backend has had its chance to see all that happened, unless it has died."""
        left = self.budget - len(self.labelled)
        if self.backend.service:
            self.allowance, self.is_current = left - len(self.held(HOLD)), True
            self.unseen = self.deleted_unseen = 0
        else:
            self.allowance, self.is_current = max(self.allowance, left), False

    def changed(self, frees_a_place):
        self.allowance = max(self.allowance, 0) + frees_a_place
        self.backend.run_for(0.01)
        self.is_current &= bool(self.has_webhook and self.backend.service)
        if self.is_current:
            self.caught_up()

    @precondition(lambda team: team.unseen < 4)
    @rule(who=people)
    def ask(self, who):
        was_current, taken = self.is_current, self.held(HOLD + POLL)
        task = self.project.next_task(self.people[who])
        self.screens.pop(who, None)
        if not task:
            untouched = self.lab.tasks.keys() - {
                one["task"] for one in self.lab.annotations.values()
            }
            untouched -= {one for one, user in self.lab.postponed if user == who + 2}
            has_places = len(self.labelled) + len(taken) < self.budget and untouched - taken
            # After a restart the backend must allow for tasks that it did not see being taken.
            is_sure = was_current and self.lab.seconds - self.started_at >= HOLD + POLL
            assert not (has_places and is_sure), "a false stop"
            return
        is_theirs = (who, task["id"]) in self.taken_at
        if not is_theirs and task["id"] not in self.labelled | taken:
            assert self.allowance > 0, "served past the budget"
        self.allowance -= not is_theirs and task["id"] not in self.labelled | taken
        self.screens[who] = task
        # Nothing shows a reload during an outage, or after the budget.
        is_watched = self.backend.service and self.project.read()["model_version"] == "Cold Start"
        if is_watched or not is_theirs:
            self.taken_at[who, task["id"]] = self.lab.seconds
        if not self.backend.service:
            self.unseen, self.is_current = self.unseen + 1, False

    @rule(who=people, action=st.sampled_from(["label", "label", "label", "skip", "postpone"]))
    def answer(self, who, action):
        task, person = self.screens.pop(who, None), self.people[who]
        if not task or task["id"] not in self.lab.tasks:
            return
        if action == "postpone":
            self.project.postpone(task, person)
            return
        self.project.submit(task, person, was_cancelled=action == "skip")  # Must not be refused.
        del self.taken_at[who, task["id"]]
        self.changed(frees_a_place=action == "skip")

    @precondition(lambda team: team.unseen < 4)
    @rule(who=people, count=st.integers(1, 4))
    def work(self, who, count):
        for _ in range(min(count, 4 - self.unseen)):
            self.ask(who)
            self.answer(who, "label")

    @rule(seconds=st.sampled_from([POLL, 60, HOLD + POLL, 400]))
    def time_passes(self, seconds):
        self.backend.wait(seconds if self.is_current else max(seconds, 45))
        if self.backend.service or self.is_current:
            self.caught_up()
        else:
            self.allowance = max(self.allowance, self.budget - len(self.labelled))

    @precondition(lambda team: not team.deleted_unseen and len(team.lab.tasks) > 1)
    @rule(at=st.integers(0, 29), is_stop=st.booleans())
    def delete_task(self, at, is_stop):
        tasks = (is_stop and self.project.stops()) or list(self.lab.tasks)
        self.lab.call("DELETE", f"/api/tasks/{tasks[at % len(tasks)]}")
        self.deleted_unseen += 1
        self.backend.wait()
        self.changed(frees_a_place=True)

    @precondition(lambda team: team.lab.annotations)
    @rule(at=st.integers(0, 29))
    def delete_annotation(self, at):
        ids = list(self.lab.annotations)
        self.lab.call("DELETE", f"/api/annotations/{ids[at % len(ids)]}")
        self.backend.wait()
        self.changed(frees_a_place=True)

    @rule(is_active=st.booleans())
    def switch_webhook(self, is_active):
        self.project.set_webhook(is_active)
        self.has_webhook = is_active

    @is_running
    @rule(calls=st.integers(0, 12))
    def die_soon(self, calls):
        last = len(self.backend.calls) + calls

        def die(*_):
            if len(self.backend.calls) > last:
                self.is_current = False
                raise Killed

        self.backend.before_call = die
        if not calls:
            self.backend.kill()
            self.is_current = False

    @precondition(lambda team: not team.backend.service)
    @rule()
    def restart(self):
        self.backend.before_call = lambda *_: None
        self.backend.start().wait()
        self.started_at = self.lab.seconds
        self.caught_up()

    @is_running
    @rule(budget=st.integers(0, 12), overlap=st.sampled_from([None, None, 1, 2]))
    def change_settings(self, budget, overlap):
        self.backend.before_call = lambda *_: None
        self.project.change(budget=budget)
        if overlap:
            self.lab.call("PATCH", self.project.path, {"maximum_annotations": overlap})
        self.budget = budget
        self.backend.wait(POLL)
        self.caught_up()

    @invariant()
    def no_label_is_lost_and_no_rank_is_a_guess(self):
        for row in self.lab.rows.values():
            assert (row["score"] is not None and row["score"] >= 0) == bool(row["result"])
        if self.is_current and self.backend.service:
            rows = self.backend.table(self.project).items()
            given = {task: row["label"] for (task, _), row in rows if row["source"] == "person"}
            assert given == {task: self.project.truth[task] for task in self.labelled}
            assert self.backend.status(self.project)["used"] == len(given)


TestTeam = Team.TestCase
TestTeam.settings = settings(max_examples=60, stateful_step_count=50)
