"""A project's view, in words for the admin."""

from collections.abc import Iterator
from dataclasses import dataclass

from coldstart_ls.errors import without_secrets
from coldstart_ls.loop.view import ProjectView

NAMED = 5


@dataclass(frozen=True)
class Status:
    project: int
    title: str
    activity: str
    done: int
    total: int
    seconds_left: float | None
    features: str
    images: int
    embedded: int
    used: int
    budget: int
    accepted: int
    """Images whose only annotations are guesses that were accepted in bulk."""
    holds: list[str]
    problems: list[str]
    left_out: list[tuple[int, str, str]]
    """Task id, name and reason."""
    curves: dict[str, list[float]]


def status_of(view: ProjectView) -> Status:
    job, tasks, embedded = view.job, view.tasks, len(view.classifier.rows)
    copies = {
        task.id: any(one.result for one in task.annotations)
        for task in tasks.in_use
        if task.annotations and all(one.origin == "accepted" for one in task.annotations)
    }
    emptied = [task for task, has_guess in copies.items() if not has_guess]
    problems = [view.failure, *view.problems, *job.problems, *_unused(view, emptied)]
    return Status(
        view.id,
        view.title,
        _activity(view),
        job.report.done if job.is_running else 0,
        job.report.total if job.is_running else 0,
        job.report.seconds_left if job.is_running else None,
        job.features if embedded else "none yet",
        len(tasks),
        embedded,
        view.tally.used,
        view.tally.budget,
        len(copies) - len(emptied),
        list(_holds(view)),
        list(dict.fromkeys(filter(None, problems))),
        [
            (t, without_secrets(tasks[t].name), why)
            for t, why in view.left_out.items()
            if t in tasks
        ],
        job.report.curves,
    )


def _activity(view: ProjectView) -> str:
    if not view.is_ready:
        return "connecting"
    if view.job.is_running:
        return view.job.report.stage or "starting"
    if not view.tasks:
        return "waiting for images"
    if not view.classifier.rows:
        return "no image is embedded yet"
    if not view.tally.is_spent:
        return "waiting for labels"
    if not view.is_published:
        return "writing pre-annotations"
    return "budget reached" if view.tally.used >= view.tally.budget else "no image is left to label"


def _holds(view: ProjectView) -> Iterator[str]:
    for one in sorted(view.holders, key=lambda holder: holder.minutes):
        if one.keeps_place:
            yield f"{one.who} has task {one.task} open"
        else:
            yield f"{one.who} has had task {one.task} for {one.minutes} min, so it lost its place"


def _unused(view: ProjectView, emptied: list[int]) -> Iterator[str]:
    """Questions and annotations that teach the model nothing."""
    yield from view.form.passed_over
    for name, count in sorted(view.labels.unlisted.items()):
        yield (
            f"The class '{name}' is no longer in the labeling config, and {count} of the labels "
            "have it. They are exported as given, but teach the model nothing. Put the class "
            "back, or relabel those images."
        )
    if emptied:
        named = ", ".join(map(str, emptied[:NAMED])) + (", ..." if emptied[NAMED:] else "")
        yield (
            "Create Annotations From Predictions was run on the queue, which holds no guesses. "
            f"It left empty annotations on {len(emptied)} of the tasks ({named}). They count for "
            "nothing; delete them to have those images served again."
        )
