"""A project's settings, as the admin types them under Settings > Model > Extra params."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from coldstart.budget import Budget
from coldstart.encoders.presets import check_name, is_local
from coldstart.errors import SettingError
from coldstart.options import Options

MAX_CHARACTERS = 10_000
EXAMPLE = '{"budget": 100}'
STRAIGHT_QUOTES = str.maketrans("\u201c\u201d\u201e\u2018\u2019", '"""\'\'', "\ufeff")
PAIR = re.compile(
    r"""[\s,;]* ["']?\s* (\w[\w -]*?) \s*["']? \s*[:=]\s*
        (?: "([^"]*)" | '([^']*)' | ((?:[^\s,;"'] | ,(?=\d))+ (?:\ %)?) ) [\s,;]*""",
    re.VERBOSE,
)


class ProjectSettings(Options):
    budget: Any = Field(100, description="Images to label: a count, or a share such as 5%.")
    after_budget: Literal["stop", "review"] = Field(
        "stop", description="'review' goes on past the budget, least confident first."
    )
    prefill: Literal["confident", "always", "never"] = Field(
        "confident", description="Which pre-annotations annotators see while the budget runs."
    )
    features: str | None = Field(
        None, description="A file from `coldstart embed` to use in place of embedding again."
    )

    def budget_of(self, pool_size: int) -> int:
        return min(Budget.parse(self.budget).of(pool_size), pool_size)


def parse_settings(typed: object, models_dir: Path | None) -> ProjectSettings:
    """Check the settings, and resolve file names inside the folder that the operator allows."""
    settings = ProjectSettings.of(read_values(typed))
    Budget.parse(settings.budget)
    files = {}
    if is_local(settings.encoder) or (models_dir and _inside(models_dir, settings.encoder)):
        files["encoder"] = _allowed_file("encoder", settings.encoder, models_dir)
    else:
        check_name(settings.encoder)
    if settings.features:
        files["features"] = _allowed_file("features", settings.features, models_dir)
    return settings.model_copy(update=files)


def read_values(typed: object) -> dict[str, Any]:
    """JSON, `name: value` pairs with or without braces and quotes, or a bare budget."""
    if isinstance(typed, dict):
        return typed
    text = "" if typed is None else str(typed).strip()
    if len(text) > MAX_CHARACTERS:
        raise SettingError(f"the settings are over {MAX_CHARACTERS} characters; type {EXAMPLE}")
    if text == "[object Object]":
        raise SettingError(f"the form has lost the settings; type them again, such as {EXAMPLE}")
    for spelling in (text, text := text.translate(STRAIGHT_QUOTES).strip()):
        if spelling.startswith("{"):
            # Decimals stay text, since 1.000 may mean a thousand.
            with contextlib.suppress(json.JSONDecodeError, RecursionError):
                return dict(
                    json.loads(
                        spelling, parse_float=str, parse_constant=str, object_pairs_hook=_each_once
                    )
                )
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1].strip()
    if re.fullmatch(r"""["']?[-\d][^:=]*""", text):
        return {"budget": text.strip("\"'")}
    return _each_once(_loose_pairs(text))


def as_typed(values: dict[str, Any]) -> str:
    """Text for the form, which garbles settings that are stored as an object."""
    return json.dumps(values, ensure_ascii=False)


def _loose_pairs(text: str) -> Iterator[tuple[str, str | None]]:
    position = 0
    while position < len(text):
        pair = PAIR.match(text, position)
        if not pair:
            raise SettingError(f"cannot read '{text[position:][:40]}'; type JSON such as {EXAMPLE}")
        yield pair[1], None if pair[4] == "null" else pair[2] or pair[3] or pair[4] or ""
        position = pair.end()


def _each_once(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if values.setdefault(name, value) != value:
            raise SettingError(f"{name} is given twice with different values: keep one")
    return values


def _inside(folder: Path, name: str) -> Path | None:
    path = folder / name
    stays = not Path(name).anchor and ".." not in Path(name).parts
    return path if stays and len(name) < 200 and path.exists() else None


def _allowed_file(setting: str, name: str, models_dir: Path | None) -> str:
    path = models_dir and _inside(models_dir, name)
    if not path:
        raise SettingError(
            f"{setting} '{name}' is not in the backend's models folder; "
            "put it there and start the backend with --models-dir"
        )
    return str(path.resolve())
