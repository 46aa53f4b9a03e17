"""The project that belongs to a folder: made on the first run, topped up on later ones."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from coldstart.errors import InputError, SettingError
from coldstart.images.folder import find_images
from coldstart.progress import Progress
from coldstart_ls.admin.connection import connect
from coldstart_ls.client import Json, Studio
from coldstart_ls.context import Context
from coldstart_ls.errors import NotFoundError
from coldstart_ls.launcher.config import classes_if_unedited, config_for
from coldstart_ls.launcher.files import printable
from coldstart_ls.launcher.folders import Folders
from coldstart_ls.launcher.following import Follower
from coldstart_ls.reading.label_config import parse_form
from coldstart_ls.reading.mirror import Mirror
from coldstart_ls.reading.project import Project

NEEDS_LABELS = "A new project needs its classes, such as --labels healthy,diseased."
log = logging.getLogger(__name__)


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
    def __init__(
        self, data_dir: Path, folder: Path, labels: Sequence[str], progress: Progress
    ) -> None:
        self._folder, self._labels, self._folders = folder.resolve(), labels, Folders(data_dir)
        try:
            paths = find_images(folder)
        except InputError as error:
            if not (key := self._folders.at(self._folder)):
                raise
            raise InputError(
                f"The images of project {self._folders.projects[key]} are no longer in {folder}. "
                "If they have moved, give their new place. `coldstart export` works without them."
            ) from error
        self._key, self._contents = self._folders.recognise(self._folder, paths, progress)
        if not labels and self._key not in self._folders.projects:
            raise SettingError(NEEDS_LABELS)

    def ensure(self, studio: Studio, progress: Progress) -> tuple[int, Follower]:
        project = self._existing(studio) or Project.fetch(studio, self._create(studio))
        self._update_classes(studio, project)
        if (place := self._folders.place(self._key)) and place != self._folder:
            log.info("The images of project %s have moved from %s.", project.id, place)
        for path, reason in self._contents.unreadable.items():
            log.warning("Left out %s: %s.", printable(path), reason)
        follower = Follower(studio, self._folders)
        follower.start(self._key, self._contents, progress)
        return project.id, follower

    def connect(self, context: Context, project_id: int, url: str, options: Json) -> None:
        """Running the same command again must not undo what was set in Label Studio since."""
        last = self._folders.options.get(self._key, {})
        repeated = [name for name, value in options.items() if last.get(name) == value]
        connect(context, project_id, url, options, repeated)
        self._folders.options[self._key] = options
        self._folders.save()

    def _existing(self, studio: Studio) -> Project | None:
        try:
            known = self._folders.projects.get(self._key)
            return Project.fetch(studio, known) if known else None
        except NotFoundError:
            self._folders.forget(self._key)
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
        project = int(studio.call("POST", "/api/projects", body)["id"])
        self._folders.claim(self._key, project)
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
