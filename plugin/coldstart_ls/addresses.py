"""The addresses of the files that `coldstart up` has Label Studio serve."""

import re
from pathlib import PureWindowsPath
from urllib.parse import quote, unquote

LOCAL_FILES = "/data/local-files/?d="
BY_CONTENT = "by-content"
PROBLEM_FIELD = "file_problem"
"""In a task's data, when its file is not as it was."""
PROBLEMS = {
    "changed": "its file was overwritten, so any label on it teaches the model nothing",
    "missing": "its file is missing, so any label on it teaches the model nothing",
}


def local_address(name: str) -> str:
    return LOCAL_FILES + quote(name)


def local_name(address: str) -> str | None:
    """The file's path below the folder that Label Studio serves, if it stays inside."""
    name = unquote(address.removeprefix(LOCAL_FILES))
    path = PureWindowsPath(name)  # Which knows both kinds of slash.
    stays = address.startswith(LOCAL_FILES) and not path.anchor and ".." not in path.parts
    return name if stays else None


def content_in(address: str) -> str | None:
    """The key of the file's content, which `up` puts in each address that it makes."""
    found = re.search(rf"/{BY_CONTENT}/([0-9a-f]{{20}})\.\w+$", address)
    return found[1] if found else None
