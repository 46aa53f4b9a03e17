"""What the backend keeps on disk for one project."""

import shutil
from collections.abc import Collection
from datetime import datetime
from pathlib import Path

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel

from coldstart.files import private_folder
from coldstart.records import Record


class Failure(BaseModel):
    reason: str
    attempts: int
    retry_at: float


class JobReport(Record):
    """Written by the feature job, read by the worker."""

    stage: str = ""
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    curves: dict[str, list[float]] = {}
    failures: dict[str, Failure] = {}
    error: str = ""
    notices: list[str] = []


class ProjectStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.state_file = root / "state.json"
        self.report_file = root / "job.json"
        self.tasks_file = root / "tasks.json"
        self.features = root / "features"

    @classmethod
    def of(cls, data_dir: Path, project_id: int, created: datetime) -> "ProjectStore":
        """Named by id and creation time, since a fresh Label Studio reuses ids."""
        root = private_folder(data_dir) / "projects" / f"{project_id}-{created:%Y%m%d%H%M%S%f}"
        root.mkdir(parents=True, exist_ok=True)
        return cls(root)

    @classmethod
    def all(cls, data_dir: Path) -> list["ProjectStore"]:
        return [cls(root) for root in sorted(data_dir.glob("projects/[0-9]*-*"))]

    @property
    def project_id(self) -> int:
        return int(self.root.name.partition("-")[0])

    def lock(self, holder: str) -> BaseFileLock:
        return FileLock(self.root / f"{holder}.lock", thread_local=False)

    def picture(self, key: str, size: int) -> Path:
        return self.root / "images" / str(size) / key[:2] / f"{key}.png"

    def thumbnail(self, key: str) -> Path | None:
        return next(self.root.glob(f"images/*/{key[:2]}/{key}.png"), None)

    def keep_pictures(self, keys: Collection[str]) -> None:
        """Delete all others, and what a killed job left half written."""
        for file in self.root.glob("images/*/*/*"):
            if file.stem not in keys:
                file.unlink()

    def purge(self) -> None:
        """Delete every cached image and all that was learnt from them."""
        for name in ("images", "features"):
            if (self.root / name).exists():
                shutil.rmtree(self.root / name)
        for file in (self.report_file, self.tasks_file):
            file.unlink(missing_ok=True)
