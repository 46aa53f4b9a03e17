"""The project's own settings, tab and webhook: setting them up for the queue, and back again."""

import contextlib
from collections.abc import Iterator

from coldstart_ls.client import Json, Studio, all_of, task_filter
from coldstart_ls.context import HOOK_HEADER
from coldstart_ls.errors import NotFoundError, RefusedError, StreamError
from coldstart_ls.planning import ranks
from coldstart_ls.planning.queue import BY_SCORE
from coldstart_ls.reading.project import Project
from coldstart_ls.reading.tasks import GUESS_VERSION
from coldstart_ls.state import StateFile

TAB_TITLE = "Cold Start queue"
OUR_VALUES = (BY_SCORE, GUESS_VERSION, False, None, "")
"""What the backend sets the project's fields to, and what deleting its model leaves."""
# The score column would show ranks under the name of a confidence.
HIDDEN = (
    "predictions_score inner_id completed_at total_annotations cancelled_annotations "
    "total_predictions annotators annotations_results annotations_ids predictions_results "
    "predictions_model_versions file_upload storage_filename created_at updated_at updated_by "
    "avg_lead_time draft_exists"
)
HIDDEN_COLUMNS = [f"tasks:{column}" for column in HIDDEN.split()]


class Wiring:
    def __init__(self, studio: Studio, project_id: int, file: StateFile) -> None:
        self._studio, self._id, self._file = studio, project_id, file

    def ensure_webhook(self, secret: str | None) -> None:
        """Label Studio sends no password with events, so they carry a header of ours."""
        headers = {HOOK_HEADER: secret} if secret else {}
        hook = next(self._webhooks(), None)
        if not hook:
            body = {"project": self._id, "url": self._hook_url, "headers": headers}
            self._studio.call("POST", "/api/webhooks/", body | {"send_for_all_actions": True})
        elif not headers.items() <= hook["headers"].items():
            body = {"headers": hook["headers"] | headers}
            self._studio.call("PATCH", f"/api/webhooks/{hook['id']}/", body)

    def remove_webhook(self) -> None:
        for hook in self._webhooks():
            self._studio.call("DELETE", f"/api/webhooks/{hook['id']}/")

    def set_stream(self, fields: Json) -> None:
        """One at a time, so that a refused field does not hold back those before it."""
        before = Project.fetch(self._studio, self._id).stream
        for name, value in fields.items():
            self._file.update(
                original_fields={name: before[name]} | self._file.state.original_fields
            )
            try:
                self._patch({name: value})
            except RefusedError:
                raise StreamError(
                    "Label Studio refuses uncertainty sampling, so Label All Tasks ignores the "
                    f"queue. Open the '{TAB_TITLE}' tab and use Label Tasks As Displayed, one "
                    "person at a time."
                ) from None

    def ensure_tab(self) -> None:
        """Made once. If the admin deletes it, it stays deleted."""
        if self._file.state.tab_id is not None:
            return
        tabs = self._studio.call("GET", "/api/dm/views/", project=self._id)
        ours = next((tab for tab in tabs if tab["data"].get("title") == TAB_TITLE), None)
        if not tabs:
            # The Data Manager shows its default tab only while no tab is saved.
            self._add_tab({"title": "Default"})
        queued = [
            task_filter("predictions_score", "less_or_equal", ranks.HIGHEST),
            task_filter("total_annotations", "equal", 0),
        ]
        data = {
            "title": TAB_TITLE,
            "ordering": ["tasks:predictions_score"],
            "filters": all_of(queued),
            "hiddenColumns": {"explore": HIDDEN_COLUMNS, "labeling": HIDDEN_COLUMNS},
        }
        self._file.update(tab_id=(ours or self._add_tab(data))["id"])

    def restore(self, project: Project) -> None:
        """Put back the project's settings, and remove the tab and the webhook."""
        state = self._file.state
        for name, value in state.original_fields.items():
            # A version that no longer exists is refused; a choice made since then is respected.
            if project.stream[name] in OUR_VALUES:
                with contextlib.suppress(RefusedError):
                    self._patch({name: "" if value is None else value})
        if state.tab_id is not None:
            with contextlib.suppress(NotFoundError):
                self._studio.call("DELETE", f"/api/dm/views/{state.tab_id}/")
        self.remove_webhook()
        self._file.update(original_fields={}, tab_id=None)

    @property
    def _hook_url(self) -> str:
        return self._file.state.model_url.rstrip("/") + "/webhook"

    def _webhooks(self) -> Iterator[Json]:
        hooks = self._studio.call("GET", "/api/webhooks/", project=self._id)
        return (hook for hook in hooks if hook["url"] == self._hook_url)

    def _patch(self, fields: Json) -> None:
        self._studio.call("PATCH", f"/api/projects/{self._id}", fields)

    def _add_tab(self, data: Json) -> Json:
        body = {"project": self._id, "data": {"type": "list", "target": "tasks"} | data}
        return dict(self._studio.call("POST", "/api/dm/views/", body))
