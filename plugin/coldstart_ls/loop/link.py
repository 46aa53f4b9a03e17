"""The backend's entry under a project's Settings > Model: its title, settings and webhook."""

from collections.abc import Sequence
from typing import Any

from coldstart_ls.context import Context
from coldstart_ls.errors import RefusedError
from coldstart_ls.reading.project import ModelEntries, Project
from coldstart_ls.reading.tasks import GUESS_VERSION
from coldstart_ls.settings import ProjectSettings, parse_settings
from coldstart_ls.state import StateFile
from coldstart_ls.writing.wiring import Wiring

NO_WEBHOOK = (
    "Label Studio refuses a webhook to the backend, so labels are noticed only every few "
    "seconds. Run `coldstart doctor`."
)


class Link:
    def __init__(self, context: Context, project_id: int, file: StateFile) -> None:
        self.entries = ModelEntries()
        self.problems: list[str] = []
        self.typed: Sequence[Any] = ()
        """The stored settings, then any that are being saved."""
        self.settings = ProjectSettings()
        self._context, self._project_id, self._file = context, project_id, file
        self._version_at_read: str | None = None

    @property
    def title(self) -> str:
        return self.entries.ours.title if self.entries.ours else ""

    def looks_changed(self, project: Project) -> bool:
        """The project's model version follows a rename, and is emptied by a deletion."""
        expected = (self.title, GUESS_VERSION, self._version_at_read)
        return not self.entries.ours or (project.stream["model_version"] or "") not in expected

    def read(self, project: Project) -> None:
        """Each read makes Label Studio call /setup and save the entry, so they are kept few."""
        file, self.entries = self._file, ModelEntries()
        entries = ModelEntries.fetch(self._context.studio, self._project_id, file.state.model_id)
        if not (ours := entries.ours):
            return
        wiring = Wiring(self._context.studio, self._project_id, file)
        if file.state.model_url not in ("", ours.url):
            wiring.remove_webhook()  # Label Studio leaves it at the old address.
        file.update(model_id=ours.id, model_url=ours.url, settings=ours.typed_settings)
        self.problems = [entries.rivalry] if entries.others else []
        try:
            wiring.ensure_webhook(self._context.hook_secret)
        except RefusedError:
            self.problems.append(NO_WEBHOOK)
        self._use([ours.typed_settings])
        self.entries, self._version_at_read = entries, project.stream["model_version"] or None

    def expect(self, typed_settings: Any) -> None:
        """Follow settings that are being saved, until the next read tells what was stored."""
        self._use([*self.typed[:1], typed_settings])

    def _use(self, typed: Sequence[Any]) -> None:
        self.settings, self.typed = parse_settings(typed[-1], self._context.models_dir), typed
