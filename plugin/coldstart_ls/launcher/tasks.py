"""Keeping a project's tasks true to its folder."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from pydantic import Field

from coldstart.errors import UnreadableImageError
from coldstart.items.contents import Contents
from coldstart.progress import Progress, Step
from coldstart.records import Record
from coldstart_ls.addresses import PROBLEM_FIELD, content_in, local_address, local_name
from coldstart_ls.client import Json, Studio
from coldstart_ls.launcher.files import expose, printable, served_name, withdraw
from coldstart_ls.launcher.folders import Folders
from coldstart_ls.launcher.matching import Known, match

IMPORT_BATCH = 5000
EARLIER = " (earlier version)"
"""After the name of an overwritten file, so that no export puts its label on the new picture."""
FIELDS = "id,data,total_annotations,cancelled_annotations"
log = logging.getLogger(__name__)


class _PathAddresses(Record):
    """The content behind each address that release 0.1 made."""

    contents: dict[str, str] = Field(default_factory=dict)


class FolderTasks:
    def __init__(self, studio: Studio, folders: Folders, key: str, progress: Progress) -> None:
        self._studio, self._folders, self._key, self._progress = studio, folders, key, progress
        self._project, self._served = folders.projects[key], folders.served(key)

    def follow(self, contents: Contents, importable: Collection[str]) -> None:
        """Files of `importable` content get a task if they have none."""
        folder = contents.listing.folder
        self._folders.remember(self._key, contents.listing)
        paths = {printable(path): path for path in contents.keys}
        keys = {shown: contents.keys[path] for shown, path in paths.items()}
        tasks = {
            task["id"]: task
            for task in self._studio.tasks(self._project, include=FIELDS)
            if self._name_of(task)
        }
        known = self._known(tasks, {shown: folder / path for shown, path in paths.items()}, keys)
        found, lost, new = match(known, keys)
        new = [shown for shown in new if keys[shown] in importable]

        replaced = set(new)
        if spare := [
            k.task for k in known if k.path in replaced and k.task in lost and not k.is_annotated
        ]:
            chosen = {"selectedItems": {"all": False, "included": spare}}
            self._studio.call(
                "POST", "/api/dm/actions", chosen, id="delete_tasks", project=self._project
            )
            for task in spare:
                del lost[task]
        shown_as = {self._name_of(tasks[task]): shown for task, shown in found.items()}
        withdraw(self._served, shown_as, {self._name_of(tasks[task]) for task in lost})
        for name, shown in shown_as.items():
            self._expose(folder / paths[shown], name, shown)
        self._rename(tasks, known, found, lost)
        self._import([(folder / paths[shown], shown, keys[shown]) for shown in new])

    def _name_of(self, task: Json) -> str:
        """The task's file in the served folder. Empty for a task that `up` did not make."""
        address, path = task["data"].get("image"), task["data"].get("file")
        name = local_name(address) if isinstance(address, str) and isinstance(path, str) else None
        key, _, rest = (name or "").partition("/")
        return rest if key == self._key else ""

    def _known(
        self, tasks: Mapping[int, Json], files: Mapping[str, Path], keys: Mapping[str, str]
    ) -> list[Known]:
        record_file, likeness = (
            self._folders.record(self._key, "addresses"),
            self._folders.likeness(self._key),
        )
        record, known = _PathAddresses.load(record_file), []
        for task in tasks.values():
            data, name = task["data"], self._name_of(task)
            path = data["file"].removesuffix(EARLIER) if data.get(PROBLEM_FIELD) else data["file"]
            is_annotated = bool(task["total_annotations"] + task["cancelled_annotations"])
            content = content_in(data["image"]) or record.contents.get(name, "")
            is_new_here = not content and path in keys
            if is_new_here and not (is_annotated and likeness.is_same(name, files[path]) is False):
                content = record.contents[name] = keys[path]
            known.append(Known(task["id"], path, content, is_annotated))
        if record.contents:
            record.save(record_file)
        return known

    def _rename(
        self,
        tasks: Mapping[int, Json],
        known: Sequence[Known],
        found: Mapping[int, str],
        lost: Mapping[int, str],
    ) -> None:
        changes = {}
        for one in (one for one in known if one.task in found or one.task in lost):
            before = tasks[one.task]["data"]
            data = {name: value for name, value in before.items() if name != PROBLEM_FIELD}
            data["file"] = found.get(one.task, one.path)
            if problem := lost.get(one.task):
                data |= {
                    PROBLEM_FIELD: problem,
                    "file": one.path + EARLIER * (problem == "changed"),
                }
            if data != before:
                changes[one.task] = data
        # Lost files first, since their labels are teaching the model until then.
        for done, task in enumerate(sorted(changes, key=lambda task: task not in lost), 1):
            self._studio.call("PATCH", f"/api/tasks/{task}/", {"data": changes[task]})
            self._progress(Step("following changed files", done, len(changes)))
        if moved := len(changes.keys() & found.keys()):
            log.info("Project %s: found %s moved, renamed or returned files.", self._project, moved)

    def _import(self, files: Sequence[tuple[Path, str, str]]) -> None:
        for start in range(0, len(files), IMPORT_BATCH):
            tasks = []
            for done, (file, shown, content) in enumerate(
                files[start : start + IMPORT_BATCH], start + 1
            ):
                if self._expose(file, name := served_name(shown, content), shown):
                    tasks.append({"image": local_address(f"{self._key}/{name}"), "file": shown})
                self._progress(Step("importing", done, len(files)))
            if tasks:
                self._studio.call("POST", f"/api/projects/{self._project}/import", tasks)

    def _expose(self, file: Path, name: str, shown: str) -> bool:
        try:
            expose(file, self._served / name)
        except UnreadableImageError as error:
            log.warning("Left out %s: %s.", shown, error)
            return False
        return True
