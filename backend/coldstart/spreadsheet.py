"""CSV that spreadsheets open correctly, and in which users' text never becomes a formula."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from coldstart.files import replacing

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_as_text(cell) for cell in row] for row in rows)
    return text.getvalue()


def write_text(path: Path, text: str) -> None:
    """File names that are not UTF-8 keep their bytes."""
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode("utf-8", "surrogateescape"))


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
