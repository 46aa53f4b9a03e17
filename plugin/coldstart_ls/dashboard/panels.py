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
from coldstart_ls.loop.view import ProjectView

NEXT_PICKS = 10
LIST_LENGTH = 12
GROUP_LENGTH = 6


def versions(view: ProjectView) -> Json:
    """What the page compares to know when to fetch the heavier panels again."""
    return {
        "version": f"{view.classifier.version} {sorted(view.audit)}",
        "map_version": f"{view.classifier.pool_version} {_is_settled(view)}",
        "next": view.order[:NEXT_PICKS],
        "audit_open": sum(task in view.tasks and view.tasks[task].is_open for task in view.audit),
        "spent": view.tally.is_spent and not view.tally.is_reviewing,
    }


class Analyses:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[tuple[int, str], tuple[object, Any]] = {}

    def map(self, view: ProjectView) -> Json:
        """t-SNE takes seconds, so a pool that is still growing is shown on two principal axes."""
        classifier, settled = view.classifier, _is_settled(view)

        def draw(learner: Learner) -> Json:
            space = learner.space
            plane = space.plane if settled else np.pad(space.points[:, :2], ((0, 0), (0, 1)))
            x, y = np.round(plane[:, :2].T.astype(float), 3).tolist()
            groups = [[classifier.ids[row] for row in group] for group in near_duplicates(space)]
            shown = [
                {"size": len(group), "tasks": [_card(view, task) for task in group[:GROUP_LENGTH]]}
                for group in groups[:LIST_LENGTH]
            ]
            return {
                "tasks": classifier.ids,
                "x": x,
                "y": y,
                "groups": len(groups),
                "duplicates": shown,
            }

        return self._once(view, "map", (classifier.pool_version, settled), draw)

    def analysis(self, view: ProjectView) -> Json:
        key = (view.classifier.version, view.audit, view.form)
        return self._once(view, "analysis", key, lambda learner: _analyse(view, learner))

    def _once(
        self, view: ProjectView, panel: str, key: object, make: Callable[[Learner], Json]
    ) -> Json:
        if not (leader := view.classifier.leader):
            return {}
        slot = (view.id, panel)
        with self._lock:
            if self._kept.get(slot, (None,))[0] != key:
                self._kept[slot] = key, make(leader)
            return dict(self._kept[slot][1])


def similar(view: ProjectView, task: int) -> Json | None:
    classifier, tasks = view.classifier, view.tasks
    if not classifier.leader or task not in classifier.rows:
        return None
    is_open = np.array([one in tasks and tasks[one].is_open for one in classifier.ids])
    rows = nearest_rows(classifier.leader.space, classifier.rows[task], is_open, LIST_LENGTH)
    return {
        "task": _card(view, task),
        "similar": [_card(view, classifier.ids[row]) for row in rows],
    }


def _is_settled(view: ProjectView) -> bool:
    return len(view.classifier.rows) + len(view.left_out) >= len(view.tasks)


def _card(view: ProjectView, task: int) -> Json:
    found = view.tasks.get(task)
    return {"id": task, "name": found.name if found else ""}


def _analyse(view: ProjectView, learner: Learner) -> Json:
    classifier = view.classifier
    labels, has_head = learner.labels, len(learner.classes) > 1
    guesses = {**dict(enumerate(learner.predict() if has_head else [])), **labels}
    given = Counter(name for label in labels.values() for name in names_of(label))
    expected = Counter(name for label in guesses.values() for name in names_of(label))
    names = sorted(view.form.questions[0].answers, key=lambda name: (-expected[name], name))
    # A point has one colour, so an image of several classes takes its rarest.
    colours = {name: index for index, name in enumerate(sorted(names))}
    found: Json = {
        "classes": [
            {
                "name": name,
                "colour": colours[name],
                "labels": given[name],
                "share": expected[name] / len(classifier.ids) if has_head else None,
            }
            for name in names
        ],
        "new_class": chance_of_new_class(given, len(names)),
        "colours": [
            colours.get(min(names_of(guesses[row]), key=expected.__getitem__), -1)
            if row in guesses
            else -1
            for row in range(len(classifier.ids))
        ],
        "labelled": [classifier.ids[row] for row in labels],
    }
    if has_head:
        audit = [classifier.rows[task] for task in view.audit if task in classifier.rows]
        checked, ahead = audit_estimate(learner, audit), outlook(learner)
        found["outlook"] = ahead and asdict(ahead)
        found["audit"] = checked and asdict(checked)
        found["second_looks"] = [
            _card(view, classifier.ids[look.row])
            | {"label": as_text(look.label), "guess": as_text(look.guess)}
            for look in second_looks(learner)
            if look.is_disputed
        ][:LIST_LENGTH]
    return found
