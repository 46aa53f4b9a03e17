"""Where a command's result goes."""

import os
import re
import sys
from pathlib import Path

from coldstart.errors import SettingError


def check_out(out: Path | None, *suffixes: str) -> None:
    """Before the work, not after it."""
    if out is None:
        return
    if out.suffix.lower() not in suffixes or out.is_dir():
        raise SettingError(f"--out must name a {' or '.join(suffixes)} file, not {out}.")
    out.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(out.parent, os.W_OK):
        raise SettingError(f"{out.parent} cannot be written to. Choose another --out.")


def emit(out: Path | None, text: str) -> None:
    from coldstart.spreadsheet import write_text

    if out:
        write_text(out, text)
    else:
        sys.stdout.buffer.write(os.fsencode(text))


def as_path(path: str) -> str:
    """With ./ in front, a name like a formula is text to a spreadsheet and still a valid path."""
    return f"./{path}" if re.match(r"\s*[=+\-@]", path) else path
