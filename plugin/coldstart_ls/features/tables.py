"""All that is computed from a project's images under one choice of settings."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from coldstart.arrays import Floats
from coldstart.encoders.presets import identity
from coldstart.files import digest
from coldstart.options import Options, Recipe, fields_of
from coldstart_ls.features.table import Table
from coldstart_ls.store import ProjectStore


class Tables:
    """`frozen` comes from the encoder as it was given, `adapted` from it after pretraining."""

    def __init__(self, store: ProjectStore, options: Options) -> None:
        root, encoder = store.root / "features", identity(options.encoder)
        given = digest(encoder, options.image_size, options.preset)
        recipe = digest(encoder, fields_of(Recipe, options) | {"encoder": None})
        self.frozen = Table(root / f"frozen-{given}")
        self.adapted = Table(root / f"adapted-{recipe}")
        folder = self.adapted.folder
        self.encoder_file = folder / "encoder.safetensors"
        self.adaptation_file = folder / "adaptation.json"
        self.views = Table(folder / "views") if options.preset == "paper" else None
        self.losses = {task: Table(folder / task) for task in options.pretext_tasks}
        self.extras = [*self.losses.values(), *([self.views] if self.views else [])]
        self.active = self.frozen
        """The features in use. They switch in one step, when every image has adapted ones."""
        self._ready: list[Table] = []

    @property
    def stage(self) -> list[Path]:
        """Changes when a whole table comes into use."""
        return [self.active.folder, *(table.folder for table in self._ready)]

    @property
    def version(self) -> object:
        """Changes whenever the learner's inputs do."""
        return self.stage, [len(table.rows) for table in (self.active, *self._ready)]

    def refresh(self) -> None:
        """Read what is new."""
        self._ready = [table for table in (self.adapted, *self.extras) if table.is_ready]
        if self.adapted in self._ready and self.encoder_file.exists():
            self.active, self.frozen = self.adapted, Table(self.frozen.folder)  # Frees its rows.
        else:
            self.active = self.frozen
        for table in (self.active, *self._ready):
            table.refresh()

    def has_any(self, keys: Iterable[str]) -> bool:
        return any(key in self.active.rows for key in keys)

    def missing(self, keys: Iterable[str]) -> set[str]:
        """The keys that the feature job still has work on."""
        if len(self._ready) <= len(self.extras):
            return set(keys)
        wanted = set(keys)
        return set().union(*(wanted - table.rows.keys() for table in (self.active, *self.extras)))

    def views_of(self, keys: Sequence[str]) -> Floats | None:
        return _stack(self.views, keys) if self.views else None

    def losses_of(self, keys: Sequence[str]) -> Floats | None:
        """(images, pretext tasks)."""
        columns = [found for t in self.losses.values() if (found := _stack(t, keys)) is not None]
        return np.stack(columns)[..., 0].T if 0 < len(columns) == len(self.losses) else None


def _stack(table: Table, keys: Sequence[str]) -> Floats | None:
    if not table.is_ready or any(key not in table.rows for key in keys):
        return None
    return np.stack([table.rows[key] for key in keys])
