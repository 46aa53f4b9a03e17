"""What the backend keeps on disk for one project."""

import shutil
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel

from coldstart.files import private_folder
from coldstart_ls.client import Json
from coldstart_ls.records import Record


class State(Record):
    """All that Label Studio cannot tell us again: what we changed there, and who holds what."""

    without_backup = (
        "delete it. No label is lost, but an audit's labels then count against the budget, and "
        "`disconnect` cannot restore the project's own task order"
    )

    model_id: int | None = None
    model_url: str = ""
    settings: Any = None
    original_fields: Json = {}
    original_overlaps: dict[int, int] = {}
    tab_id: int | None = None
    in_hand: list[int] = []
    promoted: list[int] = []
    audit: list[int] = []
    publish: bool = False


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


class Adaptation(Record):
    """How pretraining ended."""

    images: int = 0
    notes: dict[str, str] = {}


class ProjectStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.state_file = root / "state.json"
        self.report_file = root / "job.json"

    @classmethod
    def of(cls, data_dir: Path, project: Json) -> "ProjectStore":
        """Named by id and creation time, since a fresh Label Studio reuses ids."""
        created = datetime.fromisoformat(project["created_at"]).strftime("%Y%m%d%H%M%S%f")
        root = private_folder(data_dir) / "projects" / f"{project['id']}-{created}"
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

    def purge(self) -> None:
        """Delete every cached image and all that was learnt from them."""
        for name in ("images", "features"):
            if (self.root / name).exists():
                shutil.rmtree(self.root / name)
        self.report_file.unlink(missing_ok=True)
