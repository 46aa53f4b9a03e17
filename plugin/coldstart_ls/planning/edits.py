"""The changes that a plan can ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from coldstart_ls.client import Json
from coldstart_ls.planning.classifier import PreAnnotation


@dataclass(frozen=True)
class PutRow:
    """Create a prediction row, or rewrite `row` in place, which leaves no gap or dangling id."""

    task: int
    row: int | None
    version: str
    score: float | None = None
    result: list[Json] = field(default_factory=list)
    is_queue: bool = False


@dataclass(frozen=True)
class DeleteRow:
    task: int
    row: int


@dataclass(frozen=True)
class SetOverlap:
    task: int
    overlap: int
    original: int
    """What `disconnect` would restore."""


@dataclass(frozen=True)
class SetStream:
    """Change some of the project's settings, in this order."""

    fields: Json


@dataclass(frozen=True)
class AddGuesses:
    """Pre-annotate tasks that have no row to reuse."""

    guesses: Mapping[int, PreAnnotation]


Edit = PutRow | DeleteRow | SetOverlap | SetStream | AddGuesses
