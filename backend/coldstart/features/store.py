"""A pool's generations on disk, and which of them is in use. Needs no torch."""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from pydantic import Field

from coldstart.arrays import Floats
from coldstart.features.generation import FEWEST_IMAGES, Generation, recipe_name, shared_name
from coldstart.features.table import Table
from coldstart.items.census import Census
from coldstart.options import Options
from coldstart.records import Record

MANIFEST = "generation.json"
VIEWS = "views"


class _Pointer(Record):
    name: str = ""


class _Adaptation(Record):
    """How release 0.1 described its one generation of a recipe."""

    images: int = 0
    notes: dict[str, str] = Field(default_factory=dict)


class FeatureStore:
    """The folder at `root`, as seen under one choice of settings."""

    def __init__(self, root: Path, options: Options) -> None:
        self.root, self.options, self.recipe = root, options, recipe_name(options)
        self.extras = [*([VIEWS] if options.preset == "paper" else []), *options.pretext_tasks]
        """The names of the tables that the settings need beside the features."""
        self.current: Generation | None = None
        """In use. It may be of an earlier recipe, until this one's has all of its images."""
        self.latest: Generation | None = None
        """This recipe's newest."""
        self._tables: dict[Path, Table] = {}

    def refresh(self) -> "FeatureStore":
        """Read what is new."""
        own = [one for path in self.root.glob(f"{self.recipe}*") if (one := self._read(path.name))]
        self.latest = max(own, key=lambda generation: generation.serial, default=None)
        name = _Pointer.load(self.root / "current.json").name
        self.current = (self._read(name) if name else None) or self.latest
        in_use = (
            [self.table(self.current, one) for one in ("", *self.extras)] if self.current else []
        )
        self._tables = {table.folder: table.refresh() for table in in_use}
        return self

    @property
    def keys(self) -> Collection[str]:
        """Those that have features in use."""
        return self.table(self.current).keys if self.current else ()

    def take(self, keys: Sequence[str], extra: str = "") -> Floats | None:
        """Rows of the generation in use, if it has them all."""
        if not self.current or not keys:
            return None
        table = self.table(self.current, extra)
        return table.take(keys) if all(key in table.keys for key in keys) else None

    def losses(self, keys: Sequence[str]) -> Floats | None:
        """(images, pretext tasks)."""
        tasks = self.options.pretext_tasks
        columns = [rows[:, 0] for task in tasks if (rows := self.take(keys, task)) is not None]
        return np.stack(columns, axis=1) if columns and len(columns) == len(tasks) else None

    @property
    def stage(self) -> object:
        """Changes when another generation, or a whole extra table, comes into use."""
        if not (current := self.current):
            return None
        whole = [one for one in self.extras if self.table(current, one).keys >= set(self.keys)]
        return current.name, whole

    @property
    def version(self) -> object:
        """Changes whenever a learner's inputs do."""
        return self.current and (self.stage, self.table(self.current).additions)

    def lacks(self, keys: Collection[str]) -> bool:
        """Whether any of these keys is without some row that the settings need."""
        if not (current := self.current) or current != self.latest:
            return bool(keys)
        return any(set(keys) - self.table(current, one).keys for one in ("", *self.extras))

    def table(self, generation: Generation, extra: str = "") -> Table:
        folder = self.folder(generation) / extra
        if generation.shared_rows and not extra:
            folder = self.root / generation.shared_rows
        if folder not in self._tables:
            self._tables[folder] = Table(folder).refresh()
        return self._tables[folder]

    def folder(self, generation: Generation) -> Path:
        return self.root / generation.name

    def encoder_file(self, generation: Generation) -> Path:
        return self.folder(generation) / "encoder.safetensors"

    def draft(self) -> Generation:
        """The next generation's name."""
        return Generation(recipe=self.recipe, serial=self.latest.serial + 1 if self.latest else 1)

    def add(self, generation: Generation) -> None:
        """Call this last: a folder without its manifest is no generation."""
        generation.write(self.folder(generation) / MANIFEST)

    def use(self, generation: Generation) -> None:
        if not (self.folder(generation) / MANIFEST).exists():
            self.add(generation)
        _Pointer(name=generation.name).save(self.root / "current.json")

    def tidy(self, keep: Collection[str]) -> None:
        """Delete the rows of all other keys, and the generations that the one in use succeeded."""
        if (current := self.current) and current == self.latest:
            for folder in self.root.glob(f"{self.recipe}*"):
                if int(folder.suffix[1:] or 0) < current.serial:
                    shutil.rmtree(folder, ignore_errors=True)
        for folder in {shard.parent for shard in self.root.rglob("*.npz")}:
            (self._tables.get(folder) or Table(folder)).compact(keep)

    def _read(self, name: str) -> Generation | None:
        if (generation := Generation.load(self.root / name / MANIFEST)).recipe:
            return generation
        return self._of_release_0_1() if name == self.recipe else None

    def _of_release_0_1(self) -> Generation | None:
        generation = Generation(recipe=self.recipe)
        folder, has_encoder = self.folder(generation), self.encoder_file(generation).exists()
        old = _Adaptation.load(folder / "adaptation.json")
        is_done = has_encoder or (folder / "ready").exists()
        if not is_done and not old.images:
            return None
        seen = old.images if is_done and old.images >= FEWEST_IMAGES else 0
        return Generation(
            recipe=self.recipe,
            shared_rows=None if has_encoder else shared_name(self.options),
            pool=Census(count=seen) if old.images or has_encoder else None,
            note=old.notes.get("pretraining", ""),
        )
