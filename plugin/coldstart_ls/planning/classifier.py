"""A project's trained heads, as they answer requests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from coldstart.heads.conditions import applicable
from coldstart.heads.labels import Label
from coldstart.learner import Learner
from coldstart_ls.client import Json
from coldstart_ls.reading.form import Form, Question
from coldstart_ls.reading.tasks import VERSION_PREFIX

LEAST_CONFIDENCE = {"always": 0.0, "confident": 0.7, "never": 2.0}
"""By the `prefill` setting."""


class Guess(NamedTuple):
    label: Label
    confidence: float


class PreAnnotation(NamedTuple):
    result: list[Json]
    confidence: float
    """That of its least confident answer."""


@dataclass(frozen=True)
class Classifier:
    """Never changed once made, so request threads read it without a lock."""

    version: str = VERSION_PREFIX + "untrained"
    form: Form = field(default_factory=Form)
    learners: Mapping[Question, Learner] = field(default_factory=dict)
    """Copies of those that have seen two classes or more."""
    rows: Mapping[int, int] = field(default_factory=dict)
    """Each task's row in the learners' pool; `ids` is the reverse."""
    ids: Sequence[int] = ()
    pool_version: str = ""
    leader: Learner | None = None
    """A copy of the learner that steers the queue."""

    def guesses(self, tasks: Sequence[int]) -> dict[int, dict[str, Guess]]:
        """For each embedded task, a guess at every question, whether or not it applies."""
        found: dict[int, dict[str, Guess]] = {task: {} for task in tasks if task in self.rows}
        rows = [self.rows[task] for task in found]
        for question, learner in self.learners.items() if rows else ():
            for own, label, sure in zip(found.values(), *learner.classify(rows), strict=True):
                own[question.name] = Guess(label, round(sure, 4))
        return found

    def pre_annotations(
        self, tasks: Sequence[int], prefill: str = "always"
    ) -> dict[int, PreAnnotation]:
        """For those of `tasks` that have one under the `prefill` rule."""
        questions = {question.name: question for question in self.learners}
        least, found = LEAST_CONFIDENCE[prefill], {}
        for task, guesses in self.guesses(tasks).items():
            sure = {name: one.label for name, one in guesses.items() if one.confidence >= least}
            if asked := applicable(sure, self.form.conditions):
                result = [questions[name].region(*guesses[name]) for name in asked]
                found[task] = PreAnnotation(result, min(guesses[name].confidence for name in asked))
        return found
