"""A copy in memory of a project's tasks, annotations and predictions, kept current cheaply."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from coldstart.files import digest
from coldstart_ls.client import Json, Studio, task_filter
from coldstart_ls.reading.label_config import Form
from coldstart_ls.reading.rows import Row

# A change is stamped before it is committed, and the server's clock is read in whole seconds.
CLOCK_SLACK = timedelta(seconds=2)
IDS_PER_REQUEST = 100
LIGHT_FIELDS = "id,data,overlap,is_labeled,total_annotations,cancelled_annotations"
ANNOTATION_FIELDS = ("id", "result", "was_cancelled", "ground_truth", "parent_prediction")


@dataclass
class Task:
    id: int
    source: str | None
    name: str
    overlap: int
    is_labeled: bool
    annotations: list[Json] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)

    @cached_property
    def key(self) -> str:
        """Names the image in caches, so that a changed address is embedded again."""
        return digest(self.source)

    @property
    def is_open(self) -> bool:
        """Nobody has annotated or skipped it."""
        return not self.annotations and not self.is_labeled

    @property
    def was_queued(self) -> bool:
        return any(row.is_ours and not row.is_pre_annotation for row in self.rows)

    @property
    def rank(self) -> Row | None:
        return next((row for row in self.rows if row.is_rank), None)


class Mirror:
    def __init__(self, studio: Studio, project_id: int) -> None:
        self.tasks: dict[int, Task] = {}
        self.images_changed = 0
        """Counts the times that a task came, went or got another image."""
        self._studio = studio
        self._project_id = project_id
        self._since: datetime | None = None
        self._field = ""
        self._disagreements = 0

    def invalidate(self) -> None:
        self._since = None

    def refresh(self, project: Json, form: Form) -> None:
        """Read the tasks that changed since the last call, or all of them after `invalidate`."""
        started = self._studio.clock
        # An annotation is counted just before its task is stamped, so one disagreement can pass.
        since = self._since if form.field == self._field and self._disagreements < 2 else None
        where = []
        if since:
            stamp = (since - CLOCK_SLACK).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            where = [task_filter("updated_at", "greater_or_equal", stamp, "Datetime")]
        # Asking for predictions triples the time of a listing, even where there are none.
        extra = {"include": LIGHT_FIELDS}
        if since or project["total_predictions_number"]:
            extra = {"include": f"{LIGHT_FIELDS},predictions", "fields": "all"}

        read, annotated = {}, []
        for item in self._studio.tasks(self._project_id, where, **extra):
            read[item["id"]] = _task(item, form)
            if item["total_annotations"] or item["cancelled_annotations"]:
                annotated.append(item["id"])
        for item in self._with_annotations(annotated):
            read[item["id"]] = _task(item, form)

        known = self.tasks
        if (not since and len(known) != len(read)) or any(
            task.id not in known or known[task.id].source != task.source for task in read.values()
        ):
            self.images_changed += 1
        # A new dictionary, since other threads may be walking the old one.
        self.tasks = known | read if since else read
        self._since, self._field = started, form.field
        before = self._disagreements if since else 0
        self._disagreements = before + 1 if self._disagrees_with(project) else 0

    @contextmanager
    def importing(self, ids: Collection[int]) -> Iterator[None]:
        """Around an import of predictions, which neither returns them nor stamps their tasks."""
        since, self._since = self._since, None  # If it fails, everything is read again.
        yield
        where = [
            task_filter("id", "greater_or_equal", min(ids)),
            task_filter("id", "less_or_equal", max(ids)),
        ]
        extra = {"include": "id,predictions", "fields": "all"}
        for item in self._studio.tasks(self._project_id, where, **extra):
            if task := self.tasks.get(item["id"]):
                task.rows = [Row.read(prediction) for prediction in item["predictions"]]
        self._since = since

    def _disagrees_with(self, project: Json) -> bool:
        """Deleting tasks and importing or bulk-deleting predictions show only in the totals."""
        tasks = self.tasks.values()
        own = len(tasks), sum(len(t.annotations) for t in tasks), sum(len(t.rows) for t in tasks)
        if own == _totals(project):
            return False
        # Totals that moved while the tasks were read prove nothing, and a full read is costly.
        now = self._studio.call("GET", f"/api/projects/{self._project_id}")
        return _totals(now) == _totals(project)

    def _with_annotations(self, ids: list[int]) -> Iterable[Json]:
        # Not the export route: each call leaves two files of task data on Label Studio's disk.
        while ids:
            chosen = {"selectedItems": {"all": False, "included": ids[:IDS_PER_REQUEST]}}
            page = self._studio.task_page(self._project_id, chosen, fields="all")["tasks"]
            yield from page
            # A server may cap the page size below what was asked for.
            last = page[-1]["id"] if page else ids[:IDS_PER_REQUEST][-1]
            ids = [task for task in ids if task > last]


def _totals(project: Json) -> tuple[int, int, int]:
    annotations = project["total_annotations_number"] + project["skipped_annotations_number"]
    return project["task_number"], annotations, project["total_predictions_number"]


def _task(item: Json, form: Form) -> Task:
    source = form.image_of(item["data"])
    original = item["data"].get("file")
    inline = source is None or source.startswith("data:")
    return Task(
        item["id"],
        source,
        original if isinstance(original, str) else f"task {item['id']}" if inline else str(source),
        item["overlap"],
        item["is_labeled"],
        [{key: a[key] for key in ANNOTATION_FIELDS} for a in item.get("annotations", ())],
        [Row.read(prediction) for prediction in item.get("predictions", ())],
    )
