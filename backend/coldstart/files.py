"""Writing files so that a crash or a full disk never leaves half of one."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yield a scratch file, readable only by its owner, that becomes `path` on success.

    Without `sync`, a power cut may leave the file empty. That suits one that can be made again.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".part")
    os.close(handle)
    scratch = Path(name)
    try:
        yield scratch
        if sync:
            _flush(scratch, os.O_RDWR)
        scratch.replace(path)
        if sync and os.name == "posix":  # Windows cannot open a folder.
            _flush(path.parent, os.O_RDONLY)
    finally:
        scratch.unlink(missing_ok=True)


def digest(*parts: object) -> str:
    """A short name that is the same for the same JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


def private_folder(path: Path) -> Path:
    """Make a folder that only its owner can enter, for patient images and passwords."""
    path.mkdir(parents=True, exist_ok=True)
    path.chmod(0o700)
    return path


def _flush(path: Path, mode: int) -> None:
    handle = os.open(path, mode)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
