"""Arrays by key, stored as shards that one process adds and others read."""

import contextlib
import logging
import uuid
from collections.abc import Collection, KeysView, Mapping, Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from coldstart.arrays import Floats
from coldstart.errors import StoreError
from coldstart.files import replacing
from coldstart.npz import allocate, read_floats

FORMAT = 1
MAPPED_BYTES = 2**22
"""Smaller shards are read whole, since each map keeps a file open."""
SETTLED_ROWS = 20_000
"""A shard of this many rows is not merged with others."""
log = logging.getLogger(__name__)


class Table:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.additions = 0
        """Counts the times that new keys were found."""
        self._shards: dict[Path, tuple[list[str], Floats]] = {}
        self._places: dict[str, tuple[Floats, int]] = {}

    @property
    def keys(self) -> KeysView[str]:
        return self._places.keys()

    def take(self, keys: Sequence[str]) -> Floats:
        """One row for each of one or more keys."""
        taken = allocate((len(keys), *self._places[keys[0]][0].shape[1:]))
        for at, key in enumerate(keys):
            rows, row = self._places[key]
            taken[at] = rows[row]
        return taken

    def add(self, rows: Mapping[str, Floats]) -> None:
        if rows:
            self._write(list(rows), np.stack(list(rows.values())))
            self.refresh()

    def refresh(self) -> "Table":
        """Take in what another process has written or merged."""
        while (listed := set(self.folder.glob("*.npz"))) != self._shards.keys():
            new = {path: one for path in listed - self._shards.keys() if (one := _read(path))}
            self.additions += any(
                key not in self._places for keys, _ in new.values() for key in keys
            )
            kept = {path: shard for path, shard in self._shards.items() if path in listed}
            if len(kept) < len(self._shards):
                self._shards, self._places, new = {}, {}, kept | new
            self._shards |= new
            for keys, rows in new.values():
                plain = np.asarray(rows)  # A memmap is several times slower to index.
                self._places.update((key, (plain, row)) for row, key in enumerate(keys))
        return self

    def compact(self, keep: Collection[str]) -> None:
        """Drop the rows of all other keys, and merge the small shards."""
        self.refresh()
        live = {
            path: [key for key in keys if key in keep] for path, (keys, _) in self._shards.items()
        }
        stale = {path for path, keys in live.items() if len(keys) < len(self._shards[path][0])}
        small = {path for path, keys in live.items() if len(keys) < SETTLED_ROWS}
        if not stale and len(small) < 2:
            return
        if keys := sorted({key for path in stale | small for key in live[path]}):
            self._write(keys, self.take(keys))
        self._shards, self._places = {}, {}
        for path in stale | small:
            with contextlib.suppress(PermissionError):  # Windows, while a reader has it mapped.
                path.unlink(missing_ok=True)
        self.refresh()

    def _write(self, keys: list[str], rows: Floats) -> None:
        shard = self.folder / f"{uuid.uuid4().hex}.npz"
        with replacing(shard) as scratch, scratch.open("wb") as file:
            np.savez(file, format=FORMAT, keys=keys, rows=rows)


def _read(shard: Path) -> tuple[list[str], Floats] | None:
    try:
        with shard.open("rb") as file, np.load(file) as arrays:
            if arrays["format"] > FORMAT:
                raise StoreError(
                    f"{shard} is from a newer release. Upgrade label-studio-coldstart."
                )
            return arrays["keys"].tolist(), read_floats(file, arrays, "rows", MAPPED_BYTES)
    except FileNotFoundError:  # It has just been merged.
        return None
    except (BadZipFile, EOFError, KeyError, ValueError):
        log.info("%s is damaged; its images will be embedded again.", shard)
        shard.unlink(missing_ok=True)
        return None
