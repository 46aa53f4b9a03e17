"""Arguments that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from platformdirs import user_cache_path

from coldstart.options import Checked

Command = Callable[..., None]
Given = dict[str, Any]

CACHE_DIR = user_cache_path("coldstart", appauthor=False)
BACKEND_URL = "http://127.0.0.1:9090"

Folder = Annotated[Path, typer.Argument(help="A folder of images, searched with its subfolders.")]
ProjectId = Annotated[int, typer.Argument(metavar="ID", help="The project's number.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The backend's port.")]
Url = Annotated[
    str, typer.Option(envvar="COLDSTART_URL", help="The backend's address as Label Studio sees it.")
]
DataDir = Annotated[
    Path, typer.Option(envvar="COLDSTART_DATA_DIR", help="Where the backend keeps its data.")
]
CacheDir = Annotated[
    Path,
    typer.Option(envvar="COLDSTART_CACHE_DIR", help="Where features and checkpoints are kept."),
]
ModelsDir = Annotated[
    Path | None,
    typer.Option(
        envvar="COLDSTART_MODELS_DIR",
        exists=True,
        file_okay=False,
        help="The one folder whose checkpoints project settings may name.",
    ),
]


def with_settings(model: type[Checked], but: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command one option for each setting. Those that were typed arrive as `given`."""
    fields = {name: field for name, field in model.model_fields.items() if name not in but}

    def option(name: str) -> inspect.Parameter:
        field = fields[name]
        kinds = (field.annotation, *get_args(field.annotation))
        choices = [c for kind in kinds if get_origin(kind) is Literal for c in get_args(kind)]
        default = "" if field.default is None else f" [default: {field.default}]"
        described = typer.Option(
            metavar="|".join(choices) or "VALUE", help=f"{field.description}{default}"
        )
        kind = inspect.Parameter.KEYWORD_ONLY
        return inspect.Parameter(
            name, kind, default=None, annotation=Annotated[str | None, described]
        )

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            typed = {name: arguments.pop(name) for name in fields}
            command(**arguments, given={k: v for k, v in typed.items() if v is not None})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "given"]
        parameters = [*own, *map(option, fields)]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate
