"""Making a folder's images visible to Label Studio, without touching the folder."""

import shutil
from pathlib import Path, PurePosixPath

from coldstart.errors import UnreadableImageError
from coldstart.files import digest, replacing
from coldstart.images.decode import decode, read_file
from coldstart.images.folder import BROWSER_SUFFIXES

PREVIEW_SIDE = 4096


def printable(path: str) -> str:
    """The name with any bytes that are not UTF-8 spelt out, since JSON cannot carry them."""
    return path.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def expose(folder: Path, path: str, served: Path) -> str:
    """Link one image into `served`, or write a preview there. Returns its path in `served`.

    File by file, so that nothing else in the folder can be read through Label Studio.
    """
    original, suffix = folder / path, PurePosixPath(path).suffix.lower()
    viewable = suffix in BROWSER_SUFFIXES
    name = path if viewable else f"{path}.preview.png"
    if printable(name) != name or len(PurePosixPath(name).name.encode()) > 240:
        name = digest(path) + (suffix if viewable else ".png")
    target = served / name
    target.parent.mkdir(parents=True, exist_ok=True)
    if not viewable:
        image = decode(read_file(original))
        image.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
        with replacing(target) as scratch:
            image.save(scratch, "PNG", compress_level=1)
        return name
    target.unlink(missing_ok=True)
    try:
        target.symlink_to(original)
    except OSError:  # Windows lets only administrators make links.
        try:
            shutil.copyfile(original, target)
        except PermissionError as error:
            raise UnreadableImageError("the file cannot be opened") from error
    return name
