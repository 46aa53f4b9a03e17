"""Keeping every folder's project in step with its files, while `up` runs."""

import time
from collections.abc import Mapping

from coldstart.errors import InputError
from coldstart.images.folder import find_images
from coldstart.items.contents import Contents, scan
from coldstart.progress import Progress, quiet
from coldstart_ls.client import Studio
from coldstart_ls.errors import NotFoundError, StudioError, describe
from coldstart_ls.launcher.files import printable
from coldstart_ls.launcher.folders import Folders
from coldstart_ls.launcher.tasks import FolderTasks
from coldstart_ls.loop.view import ProjectView
from coldstart_ls.reading.project import Project

SHORTEST_PAUSE, LONGEST_PAUSE = 5, 120
IDLE_SHARE = 50
"""Within those bounds, the pause between looks is this many times as long as a look."""


class Follower:
    def __init__(self, studio: Studio, folders: Folders) -> None:
        self.problems: dict[int, str] = {}
        """By project."""
        self._studio, self._folders = studio, folders
        self._main = ""
        self._seen: dict[str, Contents] = {}
        self._followed: dict[str, Mapping[str, str]] = {}
        self._task_counts: dict[str, int] = {}
        self._look_at = 0.0

    def start(self, key: str, contents: Contents, progress: Progress) -> None:
        """`key` is the folder that `up` was given. Only its project gains tasks."""
        self._main = key
        for other in list(self._folders.projects):
            if self._exists(other):
                self._serve(other)
                if seen := contents if other == key else self._look(other):
                    self._follow(other, seen, progress)
        self._folders.save()
        self._look_at = time.monotonic() + SHORTEST_PAUSE

    def look(self, views: Mapping[int, ProjectView]) -> None:
        """Call often. Files are followed once they have stopped changing."""
        if (started := time.monotonic()) < self._look_at:
            return
        before, looks = dict(self._seen), {key: self._look(key) for key in self._folders.projects}
        pause = max(IDLE_SHARE * (time.monotonic() - started), SHORTEST_PAUSE)
        self._look_at = time.monotonic() + min(pause, LONGEST_PAUSE)
        for key, contents in looks.items():
            view = views.get(project := self._folders.projects[key])
            count = len(view.tasks) if view else -1
            has_shrunk = count < self._task_counts.get(key, -1)
            has_settled = contents and key in before and contents.keys == before[key].keys
            try:
                if has_shrunk and not self._exists(key):
                    continue
                if contents and has_settled:
                    if has_shrunk or contents.keys != self._followed.get(key):
                        self._follow(key, contents, quiet)
                    self._task_counts[key] = count
            except (StudioError, OSError) as error:
                self.problems[project] = describe(error)

    def _exists(self, key: str) -> bool:
        try:
            return bool(Project.fetch(self._studio, self._folders.projects[key]))
        except NotFoundError:
            self._folders.forget(key)
            return False

    def _serve(self, key: str) -> None:
        """Label Studio serves a local file only if a storage of some project covers its path."""
        served, project = self._folders.served(key), self._folders.projects[key]
        route = "/api/storages/localfiles/"
        served.mkdir(exist_ok=True)
        storages = self._studio.call("GET", route, project=project)
        ours = next((one for one in storages if one["path"].rstrip("/\\").endswith(key)), None)
        body = {"project": project, "path": str(served)}
        if not ours:
            self._studio.call("POST", route, body | {"title": "Images", "regex_filter": "^$"})
        elif ours["path"] != str(served):  # The data folder has moved.
            self._studio.call("PATCH", f"{route}{ours['id']}", body)

    def _look(self, key: str) -> Contents | None:
        listing = self._seen[key].listing if key in self._seen else self._folders.listing(key)
        project, folder = self._folders.projects[key], listing.folder
        if not listing.place:
            return None
        try:
            self._seen[key] = scan(folder, find_images(folder), listing)
        except InputError:
            self.problems[project] = (
                f"The images are no longer in {printable(str(folder))}, so annotators cannot see "
                "them. Put them back, or run `coldstart up` on their new place. No label is lost."
            )
            return None
        self.problems.pop(project, None)
        return self._seen[key]

    def _follow(self, key: str, contents: Contents, progress: Progress) -> None:
        """While it runs, a file whose task someone deleted does not get another."""
        fresh = set(contents.keys.values()).difference(self._followed.get(key, {}).values())
        tasks = FolderTasks(self._studio, self._folders, key, progress)
        tasks.follow(contents, fresh if key == self._main else ())
        self._seen[key], self._followed[key] = contents, contents.keys
