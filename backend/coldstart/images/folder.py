"""Finding the images in a folder."""

import os
from pathlib import Path

from coldstart.errors import InputError

BROWSER_SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif"})
SUFFIXES = BROWSER_SUFFIXES | {".tif", ".tiff", ".dcm", ".dicom", ".ima"}
LITTER = frozenset({"__macosx", "$recycle.bin", "system volume information", "@eadir", "dicomdir"})


def find_images(folder: Path) -> list[str]:
    """Sorted paths, relative to `folder` and with forward slashes, of the images below it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the images.")
    found: list[str] = []
    visited = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(root)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not _is_litter(name))
        prefix = "".join(f"{part}/" for part in Path(root).relative_to(folder).parts)
        found += [prefix + name for name in names if not _is_litter(name) and _is_image(root, name)]
    if not found:
        raise InputError(
            f"{folder} holds no images. JPEG, PNG, WebP, BMP, GIF, TIFF and DICOM files are read."
        )
    return sorted(found)


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in LITTER


def _is_image(root: str, name: str) -> bool:
    suffix = os.path.splitext(name)[1].lower()
    if suffix in SUFFIXES:
        return True
    # Scanners name DICOM files IM0001 or 1.2.840.113619.2, so only their content tells.
    path = os.path.join(root, name)
    if suffix[1:].isalpha() or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(132)[128:] == b"DICM"
