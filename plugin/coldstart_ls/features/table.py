"""Arrays by image key, stored as shards that one process adds and another reads."""

import logging
import uuid
from collections.abc import Mapping
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from coldstart.arrays import Floats
from coldstart.errors import StoreError
from coldstart.files import replacing

FORMAT = 1
log = logging.getLogger(__name__)


class Table:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.rows: dict[str, Floats] = {}
        self._read: set[Path] = set()
        self._ready_file = folder / "ready"

    @property
    def is_ready(self) -> bool:
        """Every image has been through it once."""
        return self._ready_file.exists()

    def mark_ready(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._ready_file.touch()

    def add(self, rows: Mapping[str, Floats]) -> None:
        if not rows:
            return
        shard = self.folder / f"{uuid.uuid4().hex}.npz"
        with replacing(shard) as scratch, scratch.open("wb") as file:
            np.savez(file, format=FORMAT, keys=list(rows), rows=np.stack(list(rows.values())))
        self._read.add(shard)
        self.rows.update(rows)

    def refresh(self) -> None:
        """Take in the shards that another process has written."""
        shards = set(self.folder.glob("*.npz"))
        if not self._read <= shards:
            self.rows, self._read = {}, set()
        for shard in sorted(shards - self._read):
            try:
                with shard.open("rb") as file, np.load(file) as arrays:
                    if arrays["format"] > FORMAT:
                        raise StoreError(f"{shard} is from a newer release. Upgrade the backend.")
                    self.rows.update(zip(arrays["keys"].tolist(), arrays["rows"], strict=True))
                self._read.add(shard)
            except (BadZipFile, EOFError, FileNotFoundError, KeyError, ValueError):
                log.warning("%s is damaged; its images will be embedded again.", shard)
                shard.unlink(missing_ok=True)
