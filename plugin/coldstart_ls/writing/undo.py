"""Giving a project back as it was found."""

from coldstart.progress import Progress, Step
from coldstart_ls.client import Studio
from coldstart_ls.planning.edits import DeleteRow, Edit, SetOverlap
from coldstart_ls.reading.form import Form
from coldstart_ls.reading.mirror import Mirror
from coldstart_ls.reading.project import Project
from coldstart_ls.state import StateFile
from coldstart_ls.writing.wiring import Wiring
from coldstart_ls.writing.writer import Writer


def undo(
    studio: Studio, project: Project, file: StateFile, keep_guesses: bool, progress: Progress
) -> None:
    wiring, mirror = Wiring(studio, project.id, file), Mirror(studio, project.id)
    wiring.restore(project)
    mirror.refresh(project, Form())
    noted, tasks = file.state.original_overlaps, mirror.tasks.values()
    # A lost state file forgets the stops, but their rows tell.
    changed = [t for t in tasks if t.id in noted or (not t.overlap and t.newest("queue"))]
    own = {task.id: noted.get(task.id, project.overlap) for task in changed}
    edits: list[Edit] = [SetOverlap(task, overlap, overlap) for task, overlap in own.items()]
    kept = ("foreign", "guess") if keep_guesses else ("foreign",)
    edits += [DeleteRow(t.id, row.id) for t in tasks for row in t.rows if row.kind not in kept]
    for done, _ in enumerate(Writer(studio, project.id, mirror, file).apply(edits), 1):
        progress(Step("removing predictions", done, len(edits)))
    file.update(model_id=None, holds=(), original_overlaps={})
