"""The true classes of a folder's images, from its subfolders or from a CSV."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from coldstart.errors import InputError

MAX_BYTES = 200 * 2**20
DELIMITERS = ",;\t|"
LABEL_HEADERS = ("label", "labels", "class", "category", "diagnosis", "dx", "target")


def from_subfolders(paths: Sequence[str]) -> dict[str, str]:
    """An image's class is the folder that directly holds it."""
    if loose := [path for path in paths if "/" not in path]:
        raise InputError(
            f"{loose[0]} is not in a class subfolder. Move it into one, or pass --labels FILE.csv."
        )
    return {path: PurePosixPath(path).parent.name for path in paths}


def from_csv(file: Path, paths: Sequence[str]) -> dict[str, str]:
    """Classes of the images that the file lists, by path, file name or name without suffix."""
    names = _names(paths)
    text = _read_text(file)
    # The delimiter and the image column are the pair under which the most cells name an image.
    tables = [_rows(file, text, delimiter) for delimiter in DELIMITERS]
    hits, table, column = max(
        (
            (
                sum(_tidy(cells[at]) in names for _, cells in rows if len(cells) > max(at, 1)),
                rows,
                at,
            )
            for rows in tables
            for at in range(min(max((len(cells) for _, cells in rows), default=1), 50))
        ),
        key=lambda found: found[0],
    )
    if not hits:
        raise InputError(
            f"{file} names none of the folder's images. It needs a column of file names, "
            f"such as {paths[0]}, and a column headed 'label'."
        )
    table = [(line, cells) for line, cells in table if len(cells) > column and cells[column]]
    first = next(at for at, (_, cells) in enumerate(table) if _tidy(cells[column]) in names)
    header, label_column = _label_column(file, table[: first + 1], column)

    labels: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for line, cells in table[header + 1 :]:
        label = " ".join(cells[label_column].split()) if len(cells) > label_column else ""
        if not label or (cells == table[header][1] and header >= 0):
            continue
        matches = names.get(_tidy(cells[column]), [])
        if len(matches) != 1:
            problem = "fits several images; give its path" if matches else "is not in the folder"
            raise InputError(f"{file}, line {line}: '{cells[column]}' {problem}.")
        label = spellings.setdefault(label.casefold(), label)
        if labels.setdefault(matches[0], label) != label:
            raise InputError(
                f"{file}, line {line}: '{cells[column]}' is both '{labels[matches[0]]}' and "
                f"'{label}'. Keep one."
            )
    return labels


def _read_text(file: Path) -> str:
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is over the limit of {MAX_BYTES // 2**20} MB.")
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None


def _rows(file: Path, text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader if cells]
    except csv.Error as error:
        raise InputError(f"{file}, line {reader.line_num}: {error}. Check its quotes.") from None


def _label_column(file: Path, top: list[tuple[int, list[str]]], images: int) -> tuple[int, int]:
    """The header's index in `top`, which ends with the first image's row, and the label column."""
    for index, (_, cells) in enumerate(top[:-1]):
        headers = [cell.casefold() for cell in cells]
        if known := [headers.index(name) for name in LABEL_HEADERS if name in headers]:
            return index, known[0]
    others = [at for at, cell in enumerate(top[-1][1]) if cell and at != images]
    if len(others) != 1:
        raise InputError(f"{file}: cannot tell which column holds the classes. Head it 'label'.")
    return len(top) - 2, others[0]


def _names(paths: Sequence[str]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for path in paths:
        file = PurePosixPath(path)
        for name in {_tidy(str(n)) for n in (file, file.with_suffix(""), file.name, file.stem)}:
            names[name].append(path)
    return dict(names) | {_tidy(path): [path] for path in paths if "/" not in path}


def _tidy(name: str) -> str:
    """Spreadsheets drop leading zeros, and Windows ignores case."""
    name = name.replace("\\", "/").removeprefix("'").removeprefix("./").casefold()
    return name.lstrip("0") or "0" if name.isdigit() else name
