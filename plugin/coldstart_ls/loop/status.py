"""What a project's worker is doing, in words for the admin."""

from dataclasses import dataclass, field

from coldstart_ls.errors import StoreError
from coldstart_ls.loop.sync import ProjectSync
from coldstart_ls.loop.worker import Worker
from coldstart_ls.store import Adaptation, JobReport


@dataclass
class Status:
    project: int
    title: str
    activity: str = "connecting"
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    features: str = "none yet"
    images: int = 0
    embedded: int = 0
    used: int = 0
    budget: int = 0
    problems: list[str] = field(default_factory=list)
    left_out: list[tuple[int, str, str]] = field(default_factory=list)
    """Task id, name and reason."""
    curves: dict[str, list[float]] = field(default_factory=dict)


def status_of(worker: Worker) -> Status:
    status = Status(worker.project_id, worker.project.get("title", ""))
    status.problems = [worker.problem] if worker.problem else []
    if (sync := worker.sync) and sync.supply.tables:
        try:
            _describe(status, sync)
        except StoreError as error:
            status.problems.append(str(error))
    status.problems = list(dict.fromkeys(status.problems))
    return status


def _describe(status: Status, sync: ProjectSync) -> None:
    tally, model, job = sync.teacher.tally, sync.teacher.snapshot.model, sync.supply.job
    report, tasks = JobReport.load(sync.store.report_file), sync.mirror.tasks.values()
    status.images, status.used, status.budget = (
        len(tasks),
        tally.used,
        tally.budget,
    )
    status.embedded, status.curves = len(model.rows), report.curves
    status.left_out = [
        (task.id, task.name, failure.reason if failure else "the task has no image")
        for task in tasks
        if (failure := report.failures.get(task.key)) or not task.source
    ]
    notes: list[str] = []
    if tables := sync.supply.tables:
        notes += Adaptation.load(tables.adaptation_file).notes.values()
        if status.embedded:
            status.features = "adapted" if tables.active is tables.adapted else "frozen"
    problems = [
        report.error,
        job.crash,
        sync.order_problem,
        sync.link.webhook_problem,
        *notes,
    ]
    status.problems += filter(None, problems)

    if job.is_running:
        status.activity, status.seconds_left = report.stage or "starting", report.seconds_left
        status.done, status.total = report.done, report.total
    elif not tasks:
        status.activity = "waiting for images"
    elif not status.embedded:
        status.activity = "no image is embedded yet"
    elif tally.is_spent:
        is_done = sync.published == model.version
        status.activity = "budget reached" if is_done else "writing pre-annotations"
    else:
        status.activity = "waiting for labels"
