"""The `coldstart` command. Commands import what they need when they run, to keep --help quick."""

import logging
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from coldstart.errors import ColdStartError
from coldstart_ls.cli import benchmark, folders, projects, servers
from coldstart_ls.errors import describe

# Typer's tracebacks can print local variables, and one of those is the token.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    servers.up,
    servers.serve,
    projects.connect,
    projects.disconnect,
    projects.doctor,
    projects.export,
    projects.purge,
    folders.embed,
    folders.pretrain,
    folders.select,
    benchmark.benchmark,
    folders.predict,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"coldstart {version('label-studio-coldstart')}")
        raise typer.Exit


@app.callback()
def _coldstart(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Label the hundred images that matter, and pre-annotate the rest."""


def main() -> None:
    from coldstart_ls.cli.log import Lines

    for package in ("coldstart", "coldstart_ls"):
        logging.getLogger(package).setLevel(logging.INFO)
    logging.basicConfig(format="%(message)s", handlers=[Lines()])
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, signal.default_int_handler)
    try:
        app(prog_name="coldstart")
    except (ColdStartError, OSError) as error:
        sys.exit(f"Error: {describe(error)}")
