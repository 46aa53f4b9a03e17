"""From annotations to the labels that people gave."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from coldstart.heads.conditions import applicable
from coldstart.heads.labels import NONE, Label, names_of
from coldstart_ls.reading.form import Form, Question
from coldstart_ls.reading.tasks import Annotation, Task, Tasks

AddedAt = Mapping[str, datetime | None]
"""For each question that takes "none of these", when it joined a project that was under way."""


@dataclass(frozen=True)
class Labels:
    """People's labels, exactly as they gave them. Accepted guesses are not among them."""

    given: Mapping[Question, Mapping[int, Label]] = field(default_factory=dict)
    """Each question's labels by task id, in the order in which they were first given."""

    @classmethod
    def of(cls, tasks: Tasks, form: Form, added_at: AddedAt) -> "Labels":
        submitted = {task.id: own for task in tasks.in_use if (own := _by_people(task))}
        given: dict[Question, dict[int, Label]] = {question: {} for question in form.questions}
        for task, annotations in sorted(submitted.items(), key=lambda item: item[1][0].id):
            answers = [(one, _answers(one, form, added_at)) for one in reversed(annotations)]
            for question, labels in given.items():
                votes = [
                    (one, said[question.name]) for one, said in answers if question.name in said
                ]
                if votes:
                    labels[task] = _agree(question, votes)
        return cls(given)

    @property
    def labelled(self) -> frozenset[int]:
        """The tasks with an answer to the first question."""
        return frozenset(next(iter(self.given.values()), ()))

    def to_learn(self, question: Question) -> dict[int, Label]:
        """Without the classes that have left the labeling config, which cannot be predicted."""
        return {
            task: kept if question.multiple else label
            for task, label in self.given[question].items()
            if (kept := tuple(name for name in names_of(label) if name in question.answers))
        }

    @property
    def unlisted(self) -> Counter[str]:
        """How many labels each class has that is no longer in the labeling config."""
        return Counter(
            name
            for question, labels in self.given.items()
            for label in labels.values()
            for name in names_of(label)
            if name not in question.answers
        )


def note_questions(added_at: AddedAt | None, form: Form, now: datetime) -> AddedAt:
    """A question that did not exist yet was not left empty on purpose."""
    names = [question.name for question in form.questions if question.allows_none]
    return {name: None if added_at is None else added_at.get(name, now) for name in names}


def _by_people(task: Task) -> list[Annotation]:
    return [one for one in task.annotations if one.origin == "person" and not one.is_skip]


def _answers(annotation: Annotation, form: Form, added_at: AddedAt) -> dict[str, tuple[str, ...]]:
    ticked = {q.name: names for q in form.questions if (names := q.names_in(annotation.result))}
    empty: dict[str, tuple[str, ...]] = {
        q.name: (NONE,)
        for q in form.questions
        if q.allows_none and annotation.changed >= (added_at.get(q.name) or annotation.changed)
    }
    shown = applicable(empty | ticked, form.conditions) if empty else ()
    return {name: none for name, none in empty.items() if name in shown} | ticked


def _agree(question: Question, given: Sequence[tuple[Annotation, tuple[str, ...]]]) -> Label:
    """Ground truth wins, else the majority, else the newest, which comes first."""
    votes = [names for one, names in given if one.is_ground_truth] or [names for _, names in given]
    if not question.multiple:
        return Counter(names[0] for names in votes).most_common(1)[0][0]
    tally = Counter(name for names in votes for name in names)
    # The newest answer counts a little more, which breaks ties.
    agreed = [name for name, n in tally.items() if 2 * n + (name in votes[0]) > len(votes)]
    return tuple(sorted(agreed or votes[0]))
