"""Questions that are asked only after certain answers to others, such as a finding's subtype."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from coldstart.heads.labels import Label, names_of


class Condition(NamedTuple):
    any_of: tuple[tuple[str, str], ...]
    """Pairs of a question and a class. One of them must be among the answers."""
    is_negated: bool = False
    """None of them may be."""


def applicable(
    answers: Mapping[str, Label], conditions: Mapping[str, Sequence[Condition]]
) -> list[str]:
    """Those of one image's answered questions whose conditions the other answers meet."""
    # An answer to a question that is not asked counts for nothing, so each round settles one
    # more link of a chain.
    asked = list(answers)
    for _ in answers:
        chosen = {(question, name) for question in asked for name in names_of(answers[question])}
        asked = [
            question
            for question in answers
            if all(chosen.isdisjoint(c.any_of) == c.is_negated for c in conditions[question])
        ]
    return asked
