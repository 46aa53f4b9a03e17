"""A copy of a project's tasks, kept current with few and small requests."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from pydantic import Field

from coldstart.records import Record
from coldstart_ls.client import Json, Studio, all_of, task_filter
from coldstart_ls.reading.form import Form
from coldstart_ls.reading.project import Project
from coldstart_ls.reading.tasks import Task, Tasks

# A change is stamped before it is committed, and the server's clock is read in whole seconds.
CLOCK_SLACK = timedelta(seconds=2)
SLICE = 250
"""Tasks in one request, while a label may be waiting."""
WORTH_SAVING = 2000
"""Changed tasks. A restart reads this many from Label Studio in a few seconds."""
TASK_FIELDS = "id,data,overlap,is_labeled,updated_by,total_annotations,cancelled_annotations"
# `include` also decides the fields of each annotation.
ALL_FIELDS = (
    f"{TASK_FIELDS},predictions,annotations,result,was_cancelled,ground_truth,"
    "parent_prediction,completed_by,lead_time,updated_at"
)
IN_FULL = {"include": ALL_FIELDS, "fields": "all"}


class SavedTasks(Record):
    """Lets a restart follow labels at once. All of it is then checked against Label Studio."""

    image_field: str = ""
    since: datetime | None = None
    tasks: list[Task] = Field(default_factory=list)


class Mirror:
    def __init__(self, studio: Studio, project_id: int, file: Path | None = None) -> None:
        self.tasks = Tasks()
        self._studio, self._project_id, self._file = studio, project_id, file
        self._form = Form()
        self._since: datetime | None = None
        self._overlap_rule = ""
        self._disagreed = False
        self._checked_to: int | None = None
        self._unsaved = 0

    @property
    def is_in_doubt(self) -> bool:
        """Some tasks may have changed without a trace, and `check_slice` has not reached them."""
        return self._checked_to is not None

    def refresh(self, project: Project, form: Form) -> None:
        """Read the tasks that changed since the last call."""
        started = self._studio.clock
        if form.field != self._form.field or not self._since:
            self._form, self._since = form, None
            self._restore()
        if self._since:
            stamp = (self._since - CLOCK_SLACK).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            changed = task_filter("updated_at", "greater_or_equal", stamp, "Datetime")
            self._take(self._studio.tasks(project.id, [changed], **IN_FULL))
        else:
            self._read_all(project)
        self._since = started
        if self._lacks_changes(project) or project.overlap_rule != self._overlap_rule:
            # The stream depends on the queue's tasks, so those cannot wait for their slice.
            in_use = sorted(self.tasks.in_use, key=lambda task: not task.newest("queue"))
            self.reread([task.id for task in in_use[:SLICE]])
            if not self.is_in_doubt or project.overlap_rule != self._overlap_rule:
                self._checked_to = 0
                self.check_slice()
            self._overlap_rule = project.overlap_rule

    def reread(self, ids: Collection[int]) -> None:
        left = sorted(ids)
        while left:
            page = self._page({"selectedItems": {"all": False, "included": left[:SLICE]}})
            # A server may cap the page size below what was asked for.
            items = page["tasks"]
            last = items[-1]["id"] if len(items) < page["total"] else left[:SLICE][-1]
            self._take(items, expected=[task for task in left[:SLICE] if task <= last])
            left = [task for task in left if task > last]

    @contextmanager
    def rereading(self, ids: Collection[int]) -> Iterator[None]:
        """Around a change to these tasks that leaves no trace. If it fails, all are in doubt."""
        checked_to, self._checked_to = self._checked_to, 0
        yield
        self.reread(ids)
        self._checked_to = checked_to

    def check_slice(self) -> None:
        first = self._checked_to or 0
        page = self._page({"filters": all_of([task_filter("id", "greater", first)])})
        last = page["tasks"][-1]["id"] if len(page["tasks"]) < page["total"] else None
        expected = [task for task in self.tasks if first < task <= (last or task)]
        self._take(page["tasks"], expected)
        self._checked_to, self._disagreed = last, False

    def note(self, task: Task) -> None:
        """Take in a change that the backend has just made."""
        self._update([task])

    def save(self) -> None:
        """Write the copy to disk, if enough has changed."""
        if self._file and self._unsaved >= WORTH_SAVING:
            tasks = list(self.tasks.values())
            SavedTasks(image_field=self._form.field, since=self._since, tasks=tasks).write(
                self._file
            )
            self._unsaved = 0

    def _restore(self) -> None:
        saved = SavedTasks.load(self._file) if self._file and not self.tasks else SavedTasks()
        if saved.image_field == self._form.field:
            self.tasks, self._since = self.tasks.updated(saved.tasks), saved.since

    def _read_all(self, project: Project) -> None:
        # Asking for predictions triples the time of a listing, even where there are none.
        is_light = not project.totals.rows
        fields = {"include": TASK_FIELDS} if is_light else IN_FULL
        items = list(self._studio.tasks(project.id, (), **fields))
        self._take(items, expected=self.tasks)
        if is_light:
            self.reread(
                [t["id"] for t in items if t["total_annotations"] + t["cancelled_annotations"]]
            )
        self._overlap_rule, self._checked_to = project.overlap_rule, None

    def _lacks_changes(self, project: Project) -> bool:
        """Deleting tasks, and importing or bulk-deleting rows, show only in the totals."""
        own, before = self.tasks.totals, project.totals
        if own == before:
            self._disagreed = False
            return False
        # People may have worked while the tasks were read, so each total has a range.
        after = Project.fetch(self._studio, project.id).totals
        tasks, *rest = (
            not min(b, a) <= n <= max(b, a) for n, b, a in zip(own, before, after, strict=True)
        )
        # An annotation or a row is counted just before its task is stamped, so once may be chance.
        is_repeated, self._disagreed = self._disagreed and any(rest), any(rest)
        return tasks or is_repeated

    def _page(self, query: Json) -> Json:
        return self._studio.task_page(self._project_id, query, SLICE, **IN_FULL)

    def _take(self, items: Iterable[Json], expected: Iterable[int] = ()) -> None:
        """An `expected` task that is not among the items has been deleted."""
        read = [Task.read(item, self._form) for item in items]
        self._update(read, gone=set(expected).difference(task.id for task in read))

    def _update(self, tasks: list[Task], gone: Collection[int] = ()) -> None:
        before, self.tasks = self.tasks, self.tasks.updated(tasks, gone)
        if self.tasks is not before:
            self._unsaved += len(tasks)
        if self._file and any(task in before for task in gone):
            self._file.unlink(missing_ok=True)  # What is deleted there is deleted here.
            self._unsaved = len(self.tasks)
