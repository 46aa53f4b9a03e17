"""Taking a project's result away: every image's label or prediction, and the classifier."""

from collections.abc import Collection, Iterator
from pathlib import Path

from coldstart.heads.labels import as_text
from coldstart.spreadsheet import as_csv, write_text
from coldstart_ls.admin.connection import read_project
from coldstart_ls.context import Context
from coldstart_ls.errors import StoreError
from coldstart_ls.features.tables import Tables
from coldstart_ls.loop.link import find_model
from coldstart_ls.planning.model import Learning, Model, labels_of
from coldstart_ls.reading.label_config import Form, parse_form
from coldstart_ls.reading.mirror import Mirror, Task
from coldstart_ls.settings import parse_settings
from coldstart_ls.store import ProjectStore, State

COLUMNS = ("task", "image", "question", "label", "confidence", "source")


def labels_csv(tasks: Collection[Task], form: Form, model: Model) -> str:
    """One row for each image and question. `source` is person, model, or empty for neither."""
    ordered = sorted(tasks, key=lambda task: task.id)
    answers = model.answers([task.id for task in ordered])

    def rows() -> Iterator[tuple[object, ...]]:
        for task in ordered:
            regions = answers[task.id].result if task.id in answers else []
            for question in form.questions:
                cells: tuple[object, ...] = ("", "", "")
                if label := question.answer(task.annotations):
                    cells = (as_text(label), "", "person")
                elif own := [r for r in regions if r["from_name"] == question.name]:
                    cells = (as_text(tuple(question.names_in(own))), own[0]["score"], "model")
                yield (task.id, task.name, question.name, *cells)

    return as_csv(COLUMNS, rows())


def export_project(context: Context, project_id: int, out: Path, onnx: bool) -> Iterator[Path]:
    """Yield each file as it is written. The backend need not be running."""
    project = read_project(context, project_id)
    store, form = ProjectStore.of(context.data_dir, project), parse_form(project["label_config"])
    entry = find_model(context.studio, project_id)
    typed = entry["extra_params"] if entry else State.load(store.state_file).settings
    settings = parse_settings(typed, context.models_dir)
    mirror, tables = Mirror(context.studio, project_id), Tables(store, settings)
    mirror.refresh(project, form)
    tables.refresh()
    tasks, model = mirror.tasks.values(), Model()
    if tables.has_any(task.key for task in tasks):
        model = Learning(tasks, form, settings, 0, tables).teach(labels_of(tasks, form))

    stem = out / f"project-{project_id}"
    write_text(table := Path(f"{stem}-labels.csv"), labels_csv(tasks, form, model))
    yield table
    if not model.leader:
        raise StoreError(
            f"{context.data_dir} has no features of this project yet. Check --data-dir."
        )
    if not model.learners:
        raise StoreError("There is no classifier yet. Label images of at least two classes.")

    from coldstart.bundle import Bundle
    from coldstart.encoders.checkpoint import load_encoder

    adapted = {"encoder": str(tables.encoder_file)} if tables.active is tables.adapted else {}
    encoder = load_encoder(settings.model_copy(update=adapted))
    heads = {question.name: one.fit.head for question, one in model.learners.items()}
    bundle = Bundle(encoder, model.leader.space.scaling, heads, dict.fromkeys(heads, ()))
    bundle.save(file := stem.with_suffix(".safetensors"))
    yield file
    if onnx:
        bundle.save_onnx(file := stem.with_suffix(".onnx"))
        yield file
