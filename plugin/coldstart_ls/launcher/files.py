"""Making a folder's images visible to Label Studio, without touching the folder."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from coldstart.errors import UnreadableImageError
from coldstart.files import replacing
from coldstart.images.decode import decode, read_file
from coldstart.images.folder import BROWSER_SUFFIXES
from coldstart_ls.addresses import BY_CONTENT

PREVIEW_SIDE = 4096


def printable(path: str) -> str:
    """The name with any bytes that are not UTF-8 spelt out, since JSON cannot carry them."""
    return path.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def served_name(path: str, content: str) -> str:
    """Named by content, so that an address never comes to show another picture."""
    suffix = PurePosixPath(path).suffix.lower()
    return f"{BY_CONTENT}/{content}{suffix if suffix in BROWSER_SUFFIXES else '.png'}"


def expose(original: Path, target: Path) -> None:
    """Have `target` link to the image, or be a preview of it.

    File by file, so that nothing else in the folder can be read through Label Studio.
    """
    if target.readlink() == original if target.is_symlink() else target.exists():
        return
    if original.suffix.lower() not in BROWSER_SUFFIXES:
        image = decode(read_file(original))
        image.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
        with replacing(target) as scratch:
            image.save(scratch, "PNG", compress_level=1)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        target.symlink_to(original)
    except OSError:  # Windows lets only administrators make links.
        try:
            shutil.copyfile(original, target)
        except PermissionError as error:
            raise UnreadableImageError("the file cannot be opened") from error


def served_files(served: Path) -> list[str]:
    files = (Path(root, name) for root, _, names in os.walk(served) for name in names)
    return [file.relative_to(served).as_posix() for file in files]


def withdraw(served: Path, in_use: Collection[str], of_lost_files: Collection[str]) -> None:
    """Delete all else. Of a lost file, a preview stays to show what was labelled."""
    for name in served_files(served):
        if name not in in_use and (name not in of_lost_files or (served / name).is_symlink()):
            (served / name).unlink()
