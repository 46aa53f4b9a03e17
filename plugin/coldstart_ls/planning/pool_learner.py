"""The library's learners, one for each question, addressed by task id."""

from collections.abc import Collection

from coldstart.features.store import VIEWS, FeatureStore
from coldstart.files import digest
from coldstart.learner import Learner
from coldstart.options import Options, fields_of
from coldstart_ls.planning.classifier import Classifier
from coldstart_ls.reading.form import Form
from coldstart_ls.reading.labels import Labels
from coldstart_ls.reading.tasks import VERSION_PREFIX, Tasks
from coldstart_ls.settings import ProjectSettings


class PoolLearner:
    """Over the tasks that have features when it is made, of which there may be none."""

    def __init__(
        self, tasks: Tasks, form: Form, settings: ProjectSettings, store: FeatureStore
    ) -> None:
        embedded = store.keys
        self._ids = sorted(t.id for t in tasks.values() if t.source and t.key in embedded)
        self._rows = {task: row for row, task in enumerate(self._ids)}
        self._form, self._classifier = form, Classifier()
        self._learners: list[Learner] = []
        keys = [tasks[task].key for task in self._ids]
        if not store.current or (features := store.take(keys)) is None:
            return
        views, losses = store.take(keys, VIEWS), store.losses(keys)
        options, budget = fields_of(Options, settings), settings.budget_of(len(tasks))
        if settings.pretext_tasks and losses is None:
            options["strategy"] = Options().strategy  # Nobody waits for the pretext task.
        leader = Learner(features, budget=budget, views=views, losses=losses, **options)
        self._learners = [leader, *(leader.copy() for _ in form.questions[1:])]
        self._name = digest(
            store.table(store.current).folder.name,
            self._ids,
            keys,
            settings.head,
            settings.seed,
            views is None,
        )

    def train(self, labels: Labels) -> Classifier:
        """The result depends on these labels alone, not on earlier ones."""
        if not self._learners:
            return self._classifier
        learners = dict(zip(self._form.questions, self._learners, strict=True))
        for question, learner in learners.items():
            known = labels.to_learn(question).items()
            given = {self._rows[task]: label for task, label in known if task in self._rows}
            learner.forget(learner.labels.keys() - given.keys())
            learner.teach(given)
        taught = [(q.name, q.conditions, sorted(one.labels.items())) for q, one in learners.items()]
        version = VERSION_PREFIX + digest(self._name, taught)[:8]
        if version != self._classifier.version:
            # With one class seen, every image would get it at full confidence.
            heads = {q: one.copy() for q, one in learners.items() if len(one.classes) > 1}
            for learner in heads.values():
                learner.classify([0])  # Trains and calibrates now, not in a request.
            leader = self._learners[0].copy()
            self._classifier = Classifier(
                version, self._form, heads, self._rows, self._ids, self._name, leader
            )
        return self._classifier

    def pick(
        self, count: int, pending: Collection[int], excluded: Collection[int], review: bool
    ) -> list[int]:
        """Task ids, best first. `pending` and `excluded` are as for `Learner.queue`."""
        if not self._learners:
            return []
        leader = self._learners[0]
        rows = [[self._rows[t] for t in some if t in self._rows] for some in (pending, excluded)]
        if review and len(leader.classes) > 1:
            return [self._ids[row] for row in leader.least_confident(count, rows[0] + rows[1])]
        return [self._ids[row] for row in leader.queue(count, *rows)]
