"""The commands that run until Ctrl-C."""

import contextlib
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from coldstart_ls.cli.arguments import (
    DataDir,
    Given,
    ModelsDir,
    Port,
    with_settings,
)
from coldstart_ls.environment import DATA_DIR, context_from_environment, operator_password
from coldstart_ls.errors import StartError, StudioDownError
from coldstart_ls.settings import ProjectSettings, parse_settings

log = logging.getLogger(__name__)


@with_settings(ProjectSettings)
def up(
    folder: Annotated[
        Path | None, typer.Argument(help="A folder of images. Without one, a demo on digits.")
    ] = None,
    labels: Annotated[str | None, typer.Option(help="The classes, with commas between.")] = None,
    studio_port: Annotated[int, typer.Option(min=1, max=65535, help="Label Studio's port.")] = 8080,
    port: Port = 9090,
    data_dir: DataDir = DATA_DIR,
    models_dir: ModelsDir = None,
    *,
    given: Given,
) -> None:
    """Start Label Studio and the backend, with a project of the folder's images."""
    from coldstart_ls.cli.display import Display, watch
    from coldstart_ls.context import Context
    from coldstart_ls.credentials import Secrets
    from coldstart_ls.launcher import demo
    from coldstart_ls.launcher.project import FolderProject, parse_labels
    from coldstart_ls.launcher.studio import EMAIL, HOST, check_port, files_root, running_studio
    from coldstart_ls.loop.service import claim
    from coldstart_ls.server.app import serving

    parse_settings(given, models_dir)
    classes, password = parse_labels(labels) if labels else [], operator_password()
    if folder is None:
        if classes:
            raise StartError("--labels needs a folder of images: coldstart up FOLDER --labels a,b")
        folder, classes = demo.write_digits(data_dir / "digits"), demo.LABELS
        given = demo.SETTINGS | given
    claim(data_dir).release()
    with Display() as display:
        project = FolderProject(data_dir, folder, classes, display)
    check_port(port, "--port")

    log.info("Starting Label Studio. The first start takes about a minute.")
    with (
        contextlib.suppress(KeyboardInterrupt),
        running_studio(data_dir, studio_port) as (studio, process),
    ):
        context = Context(studio, data_dir, models_dir, password, files_root=files_root(data_dir))
        url = f"http://{HOST}:{port}"
        with Display() as display:
            project_id, follower = project.ensure(studio, display)
        with serving(context, HOST, port) as service:
            service.outside_problems = follower.problems
            project.connect(context, project_id, url, given)
            service.wait_until_ready(project_id)
            # Output that goes to a file may be read by others, or sent with a bug report.
            login = Secrets.of(data_dir).password
            login = login if sys.stdout.isatty() else f"in {Secrets.file(data_dir)}"
            print(
                f"\n  Label Studio  {studio.url}/projects/{project_id}/data"
                f"\n  Email         {EMAIL}"
                f"\n  Password      {login}"
                f"\n  Dashboard     {url}/projects/{project_id}"
                f"  ({'COLDSTART_PASSWORD' if password else 'same login'})"
                "\n\n  Click Label All Tasks. Ctrl-C stops both servers.\n",
                flush=True,
            )

            def keep_going() -> bool:
                follower.look(service.views)
                return process.poll() is None

            watch(service, keep_going)
        raise StudioDownError(f"Label Studio stopped. See {data_dir}/label-studio/server.log.")
    log.info("Stopped. Run the same command to go on.")


def serve(
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs COLDSTART_PASSWORD.")
    ] = "127.0.0.1",
    port: Port = 9090,
    data_dir: DataDir = DATA_DIR,
    models_dir: ModelsDir = None,
) -> None:
    """Run the backend for the Label Studio in LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY."""
    from coldstart_ls.cli.display import watch
    from coldstart_ls.credentials import password_hint
    from coldstart_ls.server.app import serving

    context = context_from_environment(data_dir, models_dir)
    with contextlib.suppress(KeyboardInterrupt), serving(context, host, port) as service:
        try:
            context.studio.call("GET", "/api/current-user/whoami")
        except StudioDownError as error:
            log.warning("%s The backend keeps trying.", error)
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        print(
            f"Backend    {url}  (add it under Settings > Model in {context.studio.url})\n"
            f"Dashboard  {url}/  ({password_hint(context)})",
            flush=True,
        )
        watch(service)
