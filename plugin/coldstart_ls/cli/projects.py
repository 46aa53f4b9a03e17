"""The commands that act on one project of a Label Studio."""

from pathlib import Path
from typing import Annotated

import typer

from coldstart.errors import StoreError
from coldstart_ls.cli.arguments import (
    BACKEND_URL,
    DataDir,
    Given,
    ModelsDir,
    ProjectId,
    Url,
    with_settings,
)
from coldstart_ls.cli.log import plain
from coldstart_ls.environment import DATA_DIR, context_from_environment
from coldstart_ls.settings import ProjectSettings


@with_settings(ProjectSettings)
def connect(
    project_id: ProjectId, url: Url = BACKEND_URL, data_dir: DataDir = DATA_DIR, *, given: Given
) -> None:
    """Add a running backend to a project, or change the project's settings."""
    from coldstart.budget import Budget
    from coldstart_ls.admin import connection
    from coldstart_ls.credentials import password_hint

    Budget.parse(ProjectSettings.of(given).budget)
    context, url = context_from_environment(data_dir), url.strip().rstrip("/")
    connection.connect(context, project_id, url, given)
    print(f"Connected  {context.studio.url}/projects/{project_id}/data")
    print(f"Dashboard  {url}/projects/{project_id}  ({password_hint(context)})")


def disconnect(project_id: ProjectId, data_dir: DataDir = DATA_DIR) -> None:
    """Leave a project as it was found, plus its annotations."""
    from coldstart_ls.admin import connection
    from coldstart_ls.cli.display import Display

    with Display() as display:
        connection.disconnect(context_from_environment(data_dir), project_id, display)
    print(f"Disconnected. `coldstart purge {project_id}` deletes the cached images too.")


def doctor(
    project_id: Annotated[
        int | None, typer.Argument(metavar="[ID]", help="By default, every connected project.")
    ] = None,
    url: Url = BACKEND_URL,
    data_dir: DataDir = DATA_DIR,
    models_dir: ModelsDir = None,
) -> None:
    """Test every link, and say how to fix each broken one."""
    from coldstart_ls.admin.doctor import examine

    failed = False
    for finding in examine(context_from_environment(data_dir, models_dir), project_id, url):
        print(plain(f"{'ok  ' if finding.is_sound else 'FIX '} {finding.link}: {finding.detail}"))
        failed |= not finding.is_sound
    raise typer.Exit(int(failed))


def export(
    project_id: ProjectId,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("."),
    onnx: Annotated[
        bool, typer.Option("--onnx", help="Also write the classifier as ONNX.")
    ] = False,
    data_dir: DataDir = DATA_DIR,
    models_dir: ModelsDir = None,
) -> None:
    """Write every image's label or prediction as CSV, and the classifier as a bundle."""
    from coldstart_ls.admin.export import export_project
    from coldstart_ls.launcher.studio import started_if_ours

    context = context_from_environment(data_dir, models_dir)
    with started_if_ours(context.studio, data_dir):
        for path in export_project(context, project_id, out, onnx):
            print(path)


def purge(project_id: ProjectId, data_dir: DataDir = DATA_DIR) -> None:
    """Delete a disconnected project's cached images, features and encoder."""
    from filelock import Timeout

    from coldstart_ls.store import ProjectStore

    stores = [store for store in ProjectStore.all(data_dir) if store.project_id == project_id]
    if not stores:
        raise StoreError(f"{data_dir} holds nothing of project {project_id}. Check --data-dir.")
    for store in stores:
        try:
            with store.lock("worker").acquire(timeout=10):
                store.purge()
        except Timeout:
            raise StoreError(
                f"The backend is serving project {project_id}. Stop it, or disconnect the project."
            ) from None
    print(f"Deleted the cache of project {project_id}.")
