"""The backend's entry under a project's Settings > Model: its title and settings."""

import time

from coldstart_ls.client import Json, Studio
from coldstart_ls.context import Context
from coldstart_ls.errors import RefusedError
from coldstart_ls.loop.signals import Signals
from coldstart_ls.reading.rows import VERSION_PREFIX
from coldstart_ls.settings import ProjectSettings, parse_settings
from coldstart_ls.store import State
from coldstart_ls.writing.wiring import Wiring

RECHECK_SECONDS = 600


def find_model(studio: Studio, project_id: int, known_id: int | None = None) -> Json | None:
    """Label Studio calls /setup back before it answers."""
    for model in studio.call("GET", "/api/ml/", project=project_id):
        if model["id"] == known_id or (model["model_version"] or "").startswith(VERSION_PREFIX):
            return dict(model)
    return None


class Link:
    def __init__(self, context: Context, wiring: Wiring, state: State, signals: Signals) -> None:
        self.title = ""
        self.webhook_problem: str | None = None
        self._context, self._wiring, self._state, self._signals = context, wiring, state, signals
        self._exists = False
        self._read_at = 0.0

    @property
    def settings(self) -> ProjectSettings:
        return parse_settings(self._state.settings, self._context.models_dir)

    def exists(self, project: Json) -> bool:
        """Read the entry again if there is a reason to. Each read calls /setup, so not always."""
        signals = self._signals
        # The project's model version follows a rename, and is emptied by a deletion.
        renamed = project["model_version"] != self.title
        overdue = time.monotonic() - self._read_at > RECHECK_SECONDS
        if signals.model_is_due or renamed or overdue or not self._exists:
            signals.let_model_settle()
            self._exists = False
            self._read(project["id"])
        return self._exists

    def _read(self, project_id: int) -> None:
        state = self._state
        model = find_model(self._context.studio, project_id, state.model_id)
        self._read_at = time.monotonic()
        if not model:
            return
        if state.model_url and state.model_url != model["url"]:
            self._wiring.remove_webhook()  # Label Studio leaves it at the old address.
        self.title = model["title"] or ""
        state.model_id, state.model_url = model["id"], model["url"]
        state.settings = model["extra_params"]
        try:
            self._wiring.ensure_webhook(self._context.hook_secret)
            self.webhook_problem = None
        except RefusedError:
            self.webhook_problem = (
                "Label Studio refuses a webhook to the backend, so labels are noticed only every "
                "few seconds. Run `coldstart doctor`."
            )
        self._exists = True
