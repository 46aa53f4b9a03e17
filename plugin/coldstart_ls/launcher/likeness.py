"""Telling the files of a project that release 0.1 made, which kept no record of their content.

Its addresses name paths. The small pictures that the backend cached show what was behind them.
"""

from itertools import islice
from pathlib import Path

import numpy as np

from coldstart.errors import UnreadableImageError
from coldstart.files import digest
from coldstart.images.decode import decode, read_file, read_square
from coldstart_ls.addresses import local_address
from coldstart_ls.launcher.files import served_files
from coldstart_ls.store import ProjectStore

SAMPLE = 20
TOLERANCE = 3
"""In grey levels, on average. A large file was cached from its preview."""


class Likeness:
    def __init__(self, data_dir: Path, project_id: int, served: Path) -> None:
        self._stores = [one for one in ProjectStore.all(data_dir) if one.project_id == project_id]
        self._served = served

    def is_same(self, name: str, file: Path) -> bool | None:
        """Whether `file` is what was served as `name`. None if no picture of it was kept."""
        key = digest(local_address(f"{self._served.name}/{name}"))
        pictures = (store.thumbnail(key) for store in self._stores)
        try:
            then = np.asarray(decode(read_file(next(filter(None, pictures)))), np.float32)
        except (StopIteration, UnreadableImageError):
            return None
        try:
            return bool(np.abs(then - read_square(file, len(then))).mean() < TOLERANCE)
        except UnreadableImageError:
            return False

    def has_moved_to(self, folder: Path) -> bool:
        names = served_files(self._served)
        if any(
            (self._served / name).is_symlink() and (self._served / name).exists() for name in names
        ):
            return False
        verdicts = (
            self.is_same(name, folder / name.removesuffix(".preview.png")) for name in names
        )
        told = list(islice((one for one in verdicts if one is not None), SAMPLE))
        return 2 * sum(told) > len(told)
