"""Adding the backend to a project from a terminal, and taking it out again."""

from typing import Any

from coldstart.progress import Progress, Step
from coldstart_ls.client import Json
from coldstart_ls.context import Context
from coldstart_ls.errors import NotFoundError, RefusedError, StartError
from coldstart_ls.loop.link import find_model
from coldstart_ls.loop.signals import Signals
from coldstart_ls.loop.sync import ProjectSync
from coldstart_ls.settings import as_typed, read_values
from coldstart_ls.store import ProjectStore

TITLE = "Cold Start"
PRIVATE_REMEDY = (
    "Label Studio refuses private addresses. Start it with ML_BLOCK_LOCAL_IP=false and "
    "SSRF_PROTECTION_ENABLED=false, or see docs/deployment.md for a narrower rule."
)


def read_project(context: Context, project_id: int) -> Json:
    try:
        return dict(context.studio.call("GET", f"/api/projects/{project_id}"))
    except NotFoundError:
        raise StartError(
            f"{context.studio.url} has no project {project_id}. "
            "The id is the number after /projects/ in the project's address."
        ) from None


def connect(context: Context, project_id: int, url: str, settings: dict[str, Any]) -> None:
    """Add the model, or update it. Settings that are not given keep their stored values."""
    read_project(context, project_id)
    model = find_model(context.studio, project_id)
    body: Json = {"project": project_id, "url": url, "auth_method": "NONE"}
    if context.password:
        body |= {
            "auth_method": "BASIC_AUTH",
            "basic_auth_user": "coldstart",
            "basic_auth_pass": context.password,
        }
    stored = read_values(model["extra_params"]) if model else {}
    stored = {key.strip().lower(): value for key, value in stored.items()}
    body["extra_params"] = as_typed(stored | settings or {"budget": 100})
    try:
        if model:
            context.studio.call("PATCH", f"/api/ml/{model['id']}", body)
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


def disconnect(context: Context, project_id: int, progress: Progress) -> None:
    """Remove the model, webhook, tab and all our predictions, and restore the settings."""
    store = ProjectStore.of(context.data_dir, read_project(context, project_id))
    if model := find_model(context.studio, project_id):
        context.studio.call("DELETE", f"/api/ml/{model['id']}")
    # A running worker sees that the model is gone, and lets go of the project.
    with store.lock("worker"):
        sync = ProjectSync(context, store, Signals())
        sync.state.model_url = model["url"] if model else sync.state.model_url
        project = read_project(context, project_id)
        writes = sync.release(project, pre_annotations=True)
        total = sum(row.is_ours for task in sync.mirror.tasks.values() for row in task.rows)
        for done, _ in enumerate(writes, 1):
            progress(Step("removing predictions", done, total))
