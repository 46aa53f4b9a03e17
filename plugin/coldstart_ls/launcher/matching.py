"""Which file each task stands for, after files were moved, renamed, overwritten or removed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple


class Known(NamedTuple):
    """What a task was made from."""

    task: int
    path: str
    content: str
    is_annotated: bool


class Matches(NamedTuple):
    found: dict[int, str]
    """Each task's present path."""
    lost: dict[int, str]
    """For the other tasks, `changed` or `missing`."""
    new: list[str]


def match(known: Sequence[Known], contents: Mapping[str, str]) -> Matches:
    """`contents` are by path. Among copies, a task keeps its path, or else its file name."""
    free: dict[str, dict[str, None]] = defaultdict(dict)
    for path, content in contents.items():
        free[content][path] = None
    found = {}
    waiting = sorted(known, key=lambda one: not one.is_annotated)
    for one in waiting:
        if one.path in free[one.content]:
            found[one.task] = one.path
            del free[one.content][one.path]
    for one in waiting:
        if one.task not in found and (copies := free[one.content]):
            name = PurePosixPath(one.path).name
            namesakes = (path for path in islice(copies, 1000) if PurePosixPath(path).name == name)
            found[one.task] = next(namesakes, next(iter(copies)))
            del copies[found[one.task]]
    lost = {
        one.task: "changed" if contents.get(one.path, one.content) != one.content else "missing"
        for one in known
        if one.task not in found
    }
    return Matches(found, lost, sorted(path for paths in free.values() for path in paths))
