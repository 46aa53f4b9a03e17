"""The project that belongs to a folder: made on the first run, topped up on later ones."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from pydantic import Field

from coldstart.errors import SettingError, UnreadableImageError
from coldstart.files import digest
from coldstart.progress import Progress, Step
from coldstart.records import Record
from coldstart_ls.admin.connection import connect
from coldstart_ls.client import Json, Studio
from coldstart_ls.context import Context
from coldstart_ls.errors import NotFoundError
from coldstart_ls.launcher.config import classes_if_unedited, config_for
from coldstart_ls.launcher.files import expose, printable
from coldstart_ls.launcher.studio import files_root
from coldstart_ls.reading.label_config import parse_form
from coldstart_ls.reading.mirror import Mirror
from coldstart_ls.reading.project import Project

IMPORT_BATCH = 5000
NEEDS_LABELS = "A new project needs its classes, such as --labels healthy,diseased."
log = logging.getLogger(__name__)


class Folders(Record):
    """Each folder's project, and the options of its last run, by a digest of the folder's path."""

    without_backup = "delete it. The projects stay in Label Studio, but `up` then makes new ones"
    projects: dict[str, int] = Field(default_factory=dict)
    options: dict[str, Json] = Field(default_factory=dict)


def parse_labels(text: str) -> list[str]:
    labels = [label.strip() for label in text.split(",") if label.strip()]
    if len(labels) < 2:
        raise SettingError(f"--labels needs two or more classes with commas between, not {text!r}.")
    if twice := [label for label, count in Counter(labels).items() if count > 1]:
        raise SettingError(f"--labels names {twice[0]!r} twice. Name each class once.")
    if odd := [label for label in labels if "$" in label or not label.isprintable()]:
        raise SettingError(
            f"Label Studio cannot show the class {odd[0]!r}. Use letters and digits."
        )
    return labels


class FolderProject:
    def __init__(self, data_dir: Path, folder: Path, labels: Sequence[str]) -> None:
        self._folder, self._labels = folder.resolve(), labels
        self._key = digest(self._folder)
        self._served = files_root(data_dir) / self._key
        self._file = data_dir / "folders.json"
        self._folders = Folders.load(self._file)
        if not labels and self._key not in self._folders.projects:
            raise SettingError(NEEDS_LABELS)

    def ensure(self, studio: Studio, paths: Sequence[str], progress: Progress) -> int:
        project = self._existing(studio) or Project.fetch(studio, self._create(studio))
        self._update_classes(studio, project)
        self._served.mkdir(exist_ok=True)
        # Label Studio serves a local file only if a storage of some project covers it.
        if not studio.call("GET", "/api/storages/localfiles/", project=project.id):
            storage = {"project": project.id, "path": str(self._served), "title": "Images"}
            studio.call("POST", "/api/storages/localfiles/", storage | {"regex_filter": "^$"})
        self._import_new(studio, project.id, paths, progress)
        return project.id

    def connect(self, context: Context, project_id: int, url: str, options: Json) -> None:
        """Running the same command again must not undo what was set in Label Studio since."""
        last = self._folders.options.get(self._key, {})
        repeated = [name for name, value in options.items() if last.get(name) == value]
        connect(context, project_id, url, options, repeated)
        self._folders.options[self._key] = options
        self._folders.save(self._file)

    def _existing(self, studio: Studio) -> Project | None:
        try:
            known = self._folders.projects.get(self._key)
            return Project.fetch(studio, known) if known else None
        except NotFoundError:
            return None

    def _create(self, studio: Studio) -> int:
        if not self._labels:
            raise SettingError(NEEDS_LABELS)
        name = printable(self._folder.name)[:50].strip()
        body = {
            "title": name if len(name) >= 3 else f"Images {name}",  # Label Studio's limits.
            "label_config": config_for(self._labels),
            "enable_empty_annotation": False,
        }
        project = self._folders.projects[self._key] = int(
            studio.call("POST", "/api/projects", body)["id"]
        )
        self._folders.save(self._file)
        return project

    def _update_classes(self, studio: Studio, project: Project) -> None:
        """Only a config that `up` wrote is rewritten: one that the admin has edited is theirs."""
        form, listed = parse_form(project.label_config), classes_if_unedited(project.label_config)
        is_changed = self._labels and form.questions[0].classes != set(self._labels)
        if listed is None:
            if is_changed:
                log.warning("--labels is ignored, since the labeling config has been edited.")
            return
        if dropped := set(listed).difference(self._labels if is_changed else listed):
            mirror = Mirror(studio, project.id)
            mirror.refresh(project, form)
            results = (
                one.result
                for task in mirror.tasks.in_use
                for one in task.annotations
                if not one.is_skip
            )
            in_use = Counter(
                name for result in results for name in form.questions[0].names_in(result)
            )
            if lost := sorted(dropped.intersection(in_use)):
                raise SettingError(
                    f"--labels leaves out {lost[0]!r}, which {in_use[lost[0]]} of the annotations "
                    "have. Keep it, or first relabel those images in Label Studio."
                )
        if (config := config_for(self._labels if is_changed else listed)) != project.label_config:
            studio.call("PATCH", f"/api/projects/{project.id}", {"label_config": config})

    def _import_new(
        self, studio: Studio, project_id: int, paths: Sequence[str], progress: Progress
    ) -> None:
        known = {task["data"].get("file") for task in studio.tasks(project_id, include="id,data")}
        new = [path for path in paths if printable(path) not in known]
        for start in range(0, len(new), IMPORT_BATCH):
            tasks = []
            for done, path in enumerate(new[start : start + IMPORT_BATCH], start + 1):
                try:
                    name = quote(f"{self._key}/{expose(self._folder, path, self._served)}")
                    tasks.append({"image": f"/data/local-files/?d={name}", "file": printable(path)})
                except UnreadableImageError as error:
                    log.warning("Left out %s: %s.", printable(path), error)
                progress(Step("importing", done, len(new)))
            if tasks:
                studio.call("POST", f"/api/projects/{project_id}/import", tasks)
