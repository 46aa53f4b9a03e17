"""The figures behind the dashboard's panels, worked out once for each version of the model."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from coldstart.heads.labels import as_text, names_of
from coldstart.insight.accuracy import audit_estimate
from coldstart.insight.classes import chance_of_new_class
from coldstart.insight.neighbours import near_duplicates, nearest_rows
from coldstart.insight.outlook import outlook
from coldstart.insight.second_looks import second_looks
from coldstart.learner import Learner
from coldstart_ls.client import Json
from coldstart_ls.loop.sync import ProjectSync
from coldstart_ls.planning.model import Model

NEXT_PICKS = 10
LIST_LENGTH = 12
GROUP_LENGTH = 6


class Analyses:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[tuple[int, str], tuple[object, Any]] = {}

    def versions(self, sync: ProjectSync) -> Json:
        """What the page compares to know when to fetch the heavier panels again."""
        model, tasks = sync.teacher.snapshot.model, sync.mirror.tasks
        audit = [tasks[task] for task in sync.state.audit if task in tasks]
        return {
            "version": f"{model.version} {sorted(sync.teacher.snapshot.audit)}",
            "map_version": f"{model.pool_version} {_is_settled(sync)}",
            "next": sync.order[:NEXT_PICKS],
            "audit_open": sum(task.is_open for task in audit),
            "spent": not sync.teacher.tally.places,
        }

    def map(self, sync: ProjectSync) -> Json:
        """t-SNE takes seconds, so a pool that is still growing is shown on two principal axes."""
        model, settled = sync.teacher.snapshot.model, _is_settled(sync)

        def draw(learner: Learner) -> Json:
            space = learner.space
            plane = space.plane if settled else np.pad(space.points[:, :2], ((0, 0), (0, 1)))
            x, y = np.round(plane[:, :2].T.astype(float), 3).tolist()
            groups = [[model.ids[row] for row in group] for group in near_duplicates(space)]
            shown = [
                {"size": len(group), "tasks": [_card(sync, task) for task in group[:GROUP_LENGTH]]}
                for group in groups[:LIST_LENGTH]
            ]
            return {"tasks": model.ids, "x": x, "y": y, "groups": len(groups), "duplicates": shown}

        return self._once(sync, model, "map", (model.pool_version, settled), draw)

    def analysis(self, sync: ProjectSync) -> Json:
        model, audit = sync.teacher.snapshot.model, sync.teacher.snapshot.audit
        key = (model.version, audit, sync.form)
        return self._once(sync, model, "analysis", key, lambda one: _analyse(sync, model, one))

    def _once(
        self,
        sync: ProjectSync,
        model: Model,
        panel: str,
        key: object,
        make: Callable[[Learner], Json],
    ) -> Json:
        if not model.leader:
            return {}
        slot = (sync.store.project_id, panel)
        with self._lock:
            if self._kept.get(slot, (None,))[0] != key:
                self._kept[slot] = key, make(model.leader)
            return dict(self._kept[slot][1])


def similar(sync: ProjectSync, task: int) -> Json | None:
    model, tasks = sync.teacher.snapshot.model, sync.mirror.tasks
    if not model.leader or task not in model.rows:
        return None
    is_open = np.array([one in tasks and tasks[one].is_open for one in model.ids])
    rows = nearest_rows(model.leader.space, model.rows[task], is_open, LIST_LENGTH)
    return {"task": _card(sync, task), "similar": [_card(sync, model.ids[row]) for row in rows]}


def _is_settled(sync: ProjectSync) -> bool:
    return len(sync.teacher.snapshot.model.rows) + sync.supply.left_out >= len(sync.mirror.tasks)


def _card(sync: ProjectSync, task: int) -> Json:
    found = sync.mirror.tasks.get(task)
    return {"id": task, "name": found.name if found else ""}


def _analyse(sync: ProjectSync, model: Model, learner: Learner) -> Json:
    labels, has_head = learner.labels, len(learner.classes) > 1
    guesses = {**dict(enumerate(learner.predict() if has_head else [])), **labels}
    given = Counter(name for label in labels.values() for name in names_of(label))
    expected = Counter(name for label in guesses.values() for name in names_of(label))
    names = sorted(sync.form.questions[0].classes, key=lambda name: (-expected[name], name))
    # A point has one colour, so an image of several classes takes its rarest.
    colours = {name: index for index, name in enumerate(sorted(names))}
    found: Json = {
        "classes": [
            {
                "name": name,
                "colour": colours[name],
                "labels": given[name],
                "share": expected[name] / len(model.ids) if has_head else None,
            }
            for name in names
        ],
        "new_class": chance_of_new_class(given, len(names)),
        "colours": [
            colours.get(min(names_of(guesses[row]), key=expected.__getitem__), -1)
            if row in guesses
            else -1
            for row in range(len(model.ids))
        ],
        "labelled": [model.ids[row] for row in labels],
    }
    if has_head:
        audit = [model.rows[task] for task in sync.state.audit if task in model.rows]
        checked, ahead = audit_estimate(learner, audit), outlook(learner)
        found["outlook"] = ahead and asdict(ahead)
        found["audit"] = checked and asdict(checked)
        found["second_looks"] = [
            _card(sync, model.ids[look.row])
            | {"label": as_text(look.label), "guess": as_text(look.guess)}
            for look in second_looks(learner)
            if look.is_disputed
        ][:LIST_LENGTH]
    return found
