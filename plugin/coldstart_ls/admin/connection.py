"""Adding the backend to a project from a terminal, and taking it out again."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from filelock import Timeout

from coldstart.options import setting_name
from coldstart.progress import Progress
from coldstart_ls.client import Json
from coldstart_ls.context import Context
from coldstart_ls.errors import NotFoundError, RefusedError, StartError
from coldstart_ls.reading.project import ModelEntries, Project
from coldstart_ls.reading.tasks import GUESS_VERSION
from coldstart_ls.settings import as_typed, read_values
from coldstart_ls.state import StateFile
from coldstart_ls.store import ProjectStore
from coldstart_ls.writing.undo import undo

TITLE = "Cold Start"
PRIVATE_REMEDY = (
    "Label Studio refuses private addresses. Start it with ML_BLOCK_LOCAL_IP=false and "
    "SSRF_PROTECTION_ENABLED=false, or see docs/deployment.md for a narrower rule."
)
log = logging.getLogger(__name__)


def read_project(context: Context, project_id: int) -> Project:
    try:
        return Project.fetch(context.studio, project_id)
    except NotFoundError:
        raise StartError(
            f"{context.studio.url} has no project {project_id}. "
            "The id is the number after /projects/ in the project's address."
        ) from None


def connect(
    context: Context,
    project_id: int,
    url: str,
    settings: dict[str, Any],
    repeated: Collection[str] = (),
) -> None:
    """Add the model, or update it. Settings that are not given keep their stored values.

    So do `repeated` ones, which an earlier run gave too: the project's may be newer.
    """
    read_project(context, project_id)
    entries = ModelEntries.fetch(context.studio, project_id, known_url=url)
    if not (model := entries.ours) and entries.others:
        raise StartError(entries.rivalry)
    body: Json = {"project": project_id, "url": url, "auth_method": "NONE"}
    if context.password:
        body |= {
            "auth_method": "BASIC_AUTH",
            "basic_auth_user": "coldstart",
            "basic_auth_pass": context.password,
        }
    if model:
        settings = _merge(read_values(model.typed_settings), settings, repeated)
    body["extra_params"] = as_typed(settings or {"budget": 100})
    try:
        if model:
            context.studio.call("PATCH", f"/api/ml/{model.id}", body)
        else:
            context.studio.call("POST", "/api/ml/", body | {"title": TITLE})
    except RefusedError as error:
        if "reserved network address" in str(error):
            raise StartError(PRIVATE_REMEDY) from None
        if "health check failed" in str(error):
            raise StartError(
                f"Label Studio cannot reach a backend at {url}. Run `coldstart serve` first, and "
                "pass --url with its address as Label Studio sees it."
            ) from None
        raise
    if entries.others:
        log.warning(entries.rivalry)


def disconnect(context: Context, project_id: int, progress: Progress) -> None:
    """Remove the model, webhook, tab and all our predictions, and restore the settings."""
    studio, project = context.studio, read_project(context, project_id)
    store = ProjectStore.of(context.data_dir, project.id, project.created)
    if model := ModelEntries.fetch(studio, project_id).ours:
        studio.call("DELETE", f"/api/ml/{model.id}")
    with _taken_from_worker(context, store):
        file = StateFile(store.state_file)
        if model:
            file.update(model_url=model.url)
        undo(studio, read_project(context, project_id), file, False, progress)


@contextmanager
def _taken_from_worker(context: Context, store: ProjectStore) -> Iterator[None]:
    """A running worker sees from an empty model version that the model is gone, and lets go."""
    while True:
        if read_project(context, store.project_id).stream["model_version"] == GUESS_VERSION:
            context.studio.call("PATCH", f"/api/projects/{store.project_id}", {"model_version": ""})
        with suppress(Timeout), store.lock("worker").acquire(timeout=2):
            yield
            return


def _merge(typed: Json, given: Json, repeated: Collection[str]) -> Json:
    stored = {setting_name(key): value for key, value in typed.items()}
    for name, value in given.items():
        kept = stored.get(name, "the default")
        if str(kept).lower() == str(value).lower():
            continue
        if name in repeated:
            log.info("%s stays %s, as it was last set in the project, not %s.", name, kept, value)
        else:
            log.info("%s changes from %s to %s.", name, kept, value)
            stored[name] = value
    return stored
