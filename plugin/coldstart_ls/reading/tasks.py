"""A project's tasks, with their annotations and prediction rows. None of them ever changes."""

from collections.abc import Iterable, Iterator, Mapping, ValuesView
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, Self

from coldstart.files import digest
from coldstart_ls.addresses import PROBLEM_FIELD, PROBLEMS
from coldstart_ls.client import Json
from coldstart_ls.reading.form import Form

VERSION_PREFIX = "coldstart-"
"""Begins the version that the backend reports, and that of each row that release 0.1 wrote."""
# Label Studio abbreviates a name of over 15 characters.
GUESS_VERSION = "ColdStart guess"
BLANK_VERSION = "ColdStart blank"
# Queue rows must carry the model's title as their version, which can be renamed and which other
# rows may share. So they are marked in a field that Label Studio stores and does not use.
QUEUE_MARK = ["coldstart-rank"]

Origin = Literal["person", "accepted"]
"""A person's own answer, or a guess that "Create Annotations From Predictions" copied."""


@dataclass(frozen=True, slots=True)
class Annotation:
    id: int
    user: int | None
    origin: Origin
    result: list[Json]
    is_skip: bool
    is_ground_truth: bool
    parent_row: int | None
    changed: datetime

    @classmethod
    def read(cls, item: Json) -> Self:
        result, parent = item["result"] or [], item["parent_prediction"]
        # Every way of saving an annotation by hand sets `updated_by`, and imports are ground
        # truth. A copied region keeps its score, which tells even after its row is deleted.
        is_untouched = not (item["updated_by"] or item["lead_time"] or item["ground_truth"])
        is_copy = parent or all("score" in one and "origin" not in one for one in result)
        return cls(
            item["id"],
            item["completed_by"],
            "accepted" if is_untouched and is_copy and not item["was_cancelled"] else "person",
            result,
            item["was_cancelled"],
            item["ground_truth"],
            parent,
            datetime.fromisoformat(item["updated_at"]),
        )


@dataclass(frozen=True, slots=True)
class Row:
    """A prediction row.

    A `queue` row puts its task in the stream, and its score is a rank or None. A `guess` holds a
    pre-annotation and its confidence. A `blank` holds neither. The rest are other models'.
    """

    id: int
    kind: Literal["queue", "guess", "blank", "foreign"]
    version: str
    score: float | None
    result: list[Json]
    changed: datetime

    @classmethod
    def read(cls, item: Json) -> Self:
        version, result = item["model_version"] or "", item["result"] or []
        kind: Literal["queue", "guess", "blank", "foreign"]
        if item["neighbors"] == QUEUE_MARK:
            kind = "queue"
        elif version in (GUESS_VERSION, BLANK_VERSION) or version.startswith(VERSION_PREFIX):
            kind = "guess" if result else "blank"
        else:
            kind, result = "foreign", []
        changed = datetime.fromisoformat(item["updated_at"])
        return cls(item["id"], kind, version, item["score"], result, changed)


@dataclass(frozen=True, slots=True)
class Task:
    id: int
    source: str | None
    key: str
    """Names the image in caches, so that a changed address is embedded again."""
    name: str
    why_no_source: str
    overlap: int
    is_labeled: bool
    """Label Studio's own word for a task that has all the annotations that it wants."""
    last_user: int | None
    annotations: tuple[Annotation, ...]
    rows: tuple[Row, ...]
    has_lost_file: bool = False

    @classmethod
    def read(cls, item: Json, form: Form) -> Self:
        source, why_not = form.image_of(item["data"])
        name = item["data"].get("file")
        if not isinstance(name, str):
            name = source if source and not source.startswith("data:") else f"task {item['id']}"
        loss = PROBLEMS.get(str(item["data"].get(PROBLEM_FIELD)))
        return cls(
            item["id"],
            None if loss else source,
            digest(source),
            name,
            loss or why_not,
            item["overlap"],
            item["is_labeled"],
            next((one["user_id"] for one in item["updated_by"] or ()), None),
            tuple(sorted(map(Annotation.read, item.get("annotations", ())), key=lambda a: a.id)),
            tuple(sorted(map(Row.read, item.get("predictions", ())), key=lambda row: row.id)),
            bool(loss),
        )

    @property
    def is_open(self) -> bool:
        """Nobody has annotated or skipped it."""
        return not self.annotations and not (self.is_labeled and self.overlap)

    @property
    def is_at_rest(self) -> bool:
        """Open, and holding nothing of ours but one guess. Most tasks of a large project are."""
        ours = [row.version for row in self.rows if row.kind != "foreign"]
        has_no_more = not ours or (ours == [GUESS_VERSION] and not self.has_lost_file)
        return self.is_open and self.overlap > 0 and has_no_more

    def newest(self, kind: str) -> Row | None:
        return next((row for row in reversed(self.rows) if row.kind == kind), None)


class Totals(NamedTuple):
    tasks: int = 0
    annotations: int = 0
    rows: int = 0


@dataclass(frozen=True, eq=False)
class Tasks(Mapping[int, Task]):
    """By id, with the indexes that keep the work for one label from growing with the project."""

    _by_id: dict[int, Task] = field(default_factory=dict)
    _in_use: frozenset[int] = frozenset()
    totals: Totals = field(default_factory=Totals)
    image_changes: int = 0
    """Counts the times that tasks came, went or got another image."""

    def __getitem__(self, task: int) -> Task:
        return self._by_id[task]

    def __iter__(self) -> Iterator[int]:
        return iter(self._by_id)

    def __len__(self) -> int:
        return len(self._by_id)

    def values(self) -> ValuesView[Task]:
        return self._by_id.values()

    @property
    def in_use(self) -> list[Task]:
        """Those that are not at rest, by id."""
        return [self._by_id[task] for task in sorted(self._in_use)]

    def updated(self, tasks: Iterable[Task], gone: Iterable[int] = ()) -> "Tasks":
        """This same object, if nothing differs."""
        known = self._by_id
        new = {task.id: task for task in tasks if known.get(task.id) != task}
        old = {task: known[task] for task in (*new, *gone) if task in known}
        if not new and not old:
            return self
        by_id = known | new
        for task in old.keys() - new.keys():
            del by_id[task]
        in_use = self._in_use.difference(old) | {t.id for t in new.values() if not t.is_at_rest}
        changes = zip(self.totals, _totals(new), _totals(old), strict=True)
        keys = [{t.id: (t.key, t.source) for t in some.values()} for some in (new, old)]
        totals = Totals(*(before + more - fewer for before, more, fewer in changes))
        return Tasks(by_id, in_use, totals, self.image_changes + (keys[0] != keys[1]))


def _totals(tasks: Mapping[int, Task]) -> Totals:
    annotations = sum(len(task.annotations) for task in tasks.values())
    return Totals(len(tasks), annotations, sum(len(task.rows) for task in tasks.values()))
