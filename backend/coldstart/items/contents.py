"""Knowing files by their content, so that a name or a folder can change."""

import hashlib
import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from pydantic import Field

from coldstart.errors import UnreadableImageError
from coldstart.images.decode import why_unopened
from coldstart.images.limits import check_bytes
from coldstart.items.census import Census
from coldstart.progress import Progress, Step, quiet
from coldstart.records import Record

KEY_LENGTH = 20
QUICK_FILES = 200
"""Reading so few is not worth a progress bar."""


def key_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:KEY_LENGTH]


class Listing(Record):
    """A folder as it was last seen. It spares reading the files that have not changed."""

    place: str = ""
    files: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """By path, a file's size and times, and its key. Paths are quoted: not all are UTF-8."""

    @property
    def folder(self) -> Path:
        return Path(_unquoted(self.place))

    def at(self, folder: Path) -> "Listing":
        return Listing(place=_quoted(str(folder.resolve())), files=self.files)

    def is_mostly_in(self, contents: "Contents") -> bool:
        census = Census.of({key for _, key in self.files.values()})
        return census.share_in(set(contents.keys.values())) > 0.5

    def has_moved_to(self, contents: "Contents") -> bool:
        """Most of its images are among `contents`, and are no longer where they were."""
        if not self.is_mostly_in(contents):
            return False
        sample = heapq.nsmallest(20, self.files.items(), key=lambda file: file[1][1])
        then = {_unquoted(path): key for path, (_, key) in sample}
        now = scan(self.folder, list(then), self).keys
        return 2 * len(then.items() & now.items()) < len(then)


@dataclass(frozen=True)
class Contents:
    keys: dict[str, str]
    """By path."""
    unreadable: dict[str, str]
    """Why each of the other files has no key."""
    listing: Listing


def scan(
    folder: Path, paths: Sequence[str], known: Listing, progress: Progress = quiet
) -> Contents:
    keys, unreadable, files, reads = {}, {}, {}, 0
    for done, path in enumerate(paths, 1):
        try:
            status = (folder / path).stat()
            check_bytes(status.st_size)
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            old_stamp, key = known.files.get(name := _quoted(path), ("", ""))
            if stamp != old_stamp:
                with (folder / path).open("rb") as file:
                    key = hashlib.file_digest(file, "sha256").hexdigest()[:KEY_LENGTH]
                if (reads := reads + 1) > QUICK_FILES:
                    progress(Step("reading files", done, len(paths)))
            keys[path], files[name] = key, (stamp, key)
        except OSError as error:
            unreadable[path] = why_unopened(error)
        except UnreadableImageError as error:
            unreadable[path] = str(error)
    return Contents(keys, unreadable, Listing(files=files).at(folder))


def _quoted(path: str) -> str:
    return quote(path, errors="surrogateescape")


def _unquoted(text: str) -> str:
    return unquote(text, errors="surrogateescape")
