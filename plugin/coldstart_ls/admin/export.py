"""Taking a project's result away: every image's label or prediction, and the classifier."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from coldstart.errors import StoreError
from coldstart.features.store import FeatureStore
from coldstart.heads.conditions import applicable
from coldstart.heads.labels import NONE, Label, as_text
from coldstart.spreadsheet import as_csv, write_text
from coldstart_ls.admin.connection import read_project
from coldstart_ls.context import Context
from coldstart_ls.loop.view import ProjectView
from coldstart_ls.planning.pool_learner import PoolLearner
from coldstart_ls.reading.form import Question
from coldstart_ls.reading.label_config import parse_form
from coldstart_ls.reading.labels import Labels
from coldstart_ls.reading.mirror import Mirror
from coldstart_ls.reading.project import ModelEntries
from coldstart_ls.reading.tasks import Task
from coldstart_ls.settings import parse_settings
from coldstart_ls.state import State
from coldstart_ls.store import ProjectStore

COLUMNS = ("task", "image", "question", "label", "confidence", "source")
log = logging.getLogger(__name__)


class _Answer(NamedTuple):
    label: Label
    confidence: float | None
    source: str


def labels_csv(view: ProjectView) -> str:
    """One row for each image and question. `source` is person, accepted, model, or empty."""
    ids, form = sorted(view.tasks), view.form
    guesses = view.classifier.guesses(ids)

    def rows() -> Iterator[tuple[object, ...]]:
        for task in map(view.tasks.__getitem__, ids):
            found = {name: _Answer(*one, "model") for name, one in guesses.get(task.id, {}).items()}
            for question, given in view.labels.given.items():
                if task.id in given:
                    found[question.name] = _Answer(given[task.id], None, "person")
                elif accepted := _accepted(task, question):
                    found[question.name] = accepted
            asked = applicable({name: one.label for name, one in found.items()}, form.conditions)
            for question in form.questions:
                one, cells = found.get(question.name), ("", None, "")
                is_shown = one and (one.source != "model" or question.name in asked)
                shown = (as_text(one.label), *one[1:]) if one and is_shown else cells
                yield (task.id, task.name, question.name, *shown)

    return as_csv(COLUMNS, rows())


def export_project(context: Context, project_id: int, out: Path, onnx: bool) -> Iterator[Path]:
    """Yield each file as it is written. The backend need not be running."""
    project = read_project(context, project_id)
    store = ProjectStore.of(context.data_dir, project.id, project.created)
    form, state = parse_form(project.label_config), State.load(store.state_file)
    entry = ModelEntries.fetch(context.studio, project_id).ours
    settings = parse_settings(entry.typed_settings if entry else state.settings, context.models_dir)
    mirror = Mirror(context.studio, project_id)
    mirror.refresh(project, form)
    features = FeatureStore(store.features, settings).refresh()
    labels = Labels.of(mirror.tasks, form, state.questions_added_at or {})
    classifier = PoolLearner(mirror.tasks, form, settings, features).train(labels)
    view = ProjectView(project_id, project.title, store, form, mirror.tasks, labels, classifier)

    stem = out / f"project-{project_id}"
    write_text(table := Path(f"{stem}-labels.csv"), labels_csv(view))
    yield table
    if not (classifier.leader and features.current):
        raise StoreError(
            f"{context.data_dir} has no features of this project yet. Check --data-dir."
        )
    if not classifier.learners:
        raise StoreError("There is no classifier yet. Label images of at least two classes.")
    if lacking := len(mirror.tasks.keys() - classifier.rows.keys() - labels.labelled):
        log.warning(
            "%s of the images have no guess, since they were left out or are not embedded yet.",
            f"{lacking:,}",
        )
    if features.current.recipe != features.recipe:
        raise StoreError(
            "The settings have changed, and the features are being made again. Export the "
            "classifier when the dashboard says that embedding has finished."
        )

    from coldstart.bundle import Bundle
    from coldstart.features.maker import encoder_of

    encoder = encoder_of(features.current, features)
    heads = {question.name: one.fit.head for question, one in classifier.learners.items()}
    bundle = Bundle(encoder, classifier.leader.space.scaling, heads, form.conditions)
    bundle.save(file := stem.with_suffix(".safetensors"))
    yield file
    if onnx:
        bundle.save_onnx(file := stem.with_suffix(".onnx"))
        yield file


def _accepted(task: Task, question: Question) -> _Answer | None:
    for annotation in reversed(task.annotations):
        if annotation.origin == "accepted" and (regions := question.regions_in(annotation.result)):
            return _Answer(
                question.names_in(regions) or (NONE,), regions[0].get("score"), "accepted"
            )
    return None
