"""What `up` remembers of each folder that it has been given."""

import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from coldstart.files import digest
from coldstart.items.contents import Contents, Listing, scan
from coldstart.progress import Progress
from coldstart.records import Record
from coldstart_ls.client import Json
from coldstart_ls.launcher.likeness import Likeness
from coldstart_ls.launcher.studio import files_root


class FolderIndex(Record):
    without_backup = "delete it. The projects stay in Label Studio, but `up` then makes new ones"
    projects: dict[str, int] = Field(default_factory=dict)
    options: dict[str, Json] = Field(default_factory=dict)
    """Those of each folder's last run."""
    data_dir: str = ""


class Folders:
    """Each has a key, which also names the folder that its files are served from."""

    def __init__(self, data_dir: Path) -> None:
        self.data_dir, self._file = data_dir.resolve(), data_dir / "folders.json"
        self._index = index = FolderIndex.load(self._file)
        self.projects, self.options = index.projects, index.options
        if index.data_dir not in ("", str(self.data_dir)):
            for key in self.projects:  # Images inside the data folder have moved with it.
                if (place := self.place(key)) and place.is_relative_to(index.data_dir):
                    moved = self.data_dir / place.relative_to(index.data_dir)
                    self.remember(key, self.listing(key).at(moved))

    def save(self) -> None:
        self._index.data_dir = str(self.data_dir)
        self._index.save(self._file)

    def served(self, key: str) -> Path:
        return files_root(self.data_dir) / key

    def record(self, key: str, name: str) -> Path:
        return self.data_dir / "folders" / key / f"{name}.json"

    def listing(self, key: str) -> Listing:
        return Listing.load(self.record(key, "listing"))

    def remember(self, key: str, listing: Listing) -> None:
        listing.save(self.record(key, "listing"))

    def place(self, key: str) -> Path | None:
        listing = self.listing(key)
        return listing.folder if listing.place else None

    def at(self, folder: Path) -> str | None:
        """The key of the project that was last run on this path."""
        places = {key: self.place(key) for key in self.projects}
        # Release 0.1 kept no place, and made the key from the path.
        own = (
            k
            for k, place in places.items()
            if place == folder or (not place and k == digest(folder))
        )
        return next(own, None)

    def recognise(
        self, folder: Path, paths: Sequence[str], progress: Progress
    ) -> tuple[str, Contents]:
        """The folder's key, which is a new one unless its path or its images are known."""
        key = self.at(folder)
        contents = scan(folder, paths, self.listing(key) if key else Listing(), progress)
        is_itself = key and self.listing(key).is_mostly_in(contents)
        moved = (k for k in self.projects if k != key and self._has_moved(k, folder, contents))
        found = key if is_itself else next(moved, key)
        return found or uuid.uuid4().hex[:20], contents

    def claim(self, key: str, project: int) -> None:
        """A Label Studio whose database was replaced gives out the old ids again."""
        for other in [k for k, taken in self.projects.items() if taken == project and k != key]:
            self.forget(other)
        self.projects[key] = project
        self.save()

    def forget(self, key: str) -> None:
        """The project is gone, so its links and previews go too."""
        for folder in (self.served(key), self.record(key, "").parent):
            shutil.rmtree(folder, ignore_errors=True)
        self.projects.pop(key, None)
        self.options.pop(key, None)
        self.save()

    def likeness(self, key: str) -> Likeness:
        return Likeness(self.data_dir, self.projects[key], self.served(key))

    def _has_moved(self, key: str, folder: Path, contents: Contents) -> bool:
        if (listing := self.listing(key)).place:
            return listing.has_moved_to(contents)
        return self.likeness(key).has_moved_to(folder)
