"""The project's own settings, tab and webhook: setting them up for the queue, and back again."""

import contextlib
from collections.abc import Iterator, Mapping

from coldstart_ls.client import Json, all_of, task_filter
from coldstart_ls.errors import NotFoundError, RefusedError
from coldstart_ls.planning import ranks
from coldstart_ls.reading.mirror import Task
from coldstart_ls.writing.editor import Editor
from coldstart_ls.writing.writer import Writer

SAMPLING = "Uncertainty sampling"
TAB_TITLE = "Cold Start queue"
HOOK_HEADER = "X-Coldstart-Hook"
# The score column would show ranks under the name of a confidence.
HIDDEN = (
    "predictions_score inner_id completed_at total_annotations cancelled_annotations "
    "total_predictions annotators annotations_results annotations_ids predictions_results "
    "predictions_model_versions file_upload storage_filename created_at updated_at updated_by "
    "avg_lead_time draft_exists"
)
HIDDEN_COLUMNS = [f"tasks:{column}" for column in HIDDEN.split()]


class Wiring(Editor):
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

    def ensure_order(self, project: Json, title: str) -> str | None:
        """Make the stream follow the ranks. Returns a problem if Label Studio will not."""
        for name, value in (("model_version", title), ("sampling", SAMPLING)):
            if project[name] != value:
                self._state.original_fields.setdefault(name, project[name] or "")
                self._save()
                try:
                    project[name] = self._patch({name: value})[name]
                except RefusedError:
                    break
        if (project["model_version"], project["sampling"]) == (title, SAMPLING):
            return None
        return (
            "Label Studio refuses uncertainty sampling, so Label All Tasks ignores the queue. "
            f"Open the '{TAB_TITLE}' tab and use Label Tasks As Displayed, one person at a time."
        )

    def ensure_tab(self) -> None:
        """Made once. If the admin deletes it, it stays deleted."""
        if self._state.tab_id is not None:
            return
        tabs = self._studio.call("GET", "/api/dm/views/", project=self._id)
        ours = next((tab for tab in tabs if tab["data"].get("title") == TAB_TITLE), None)
        if not tabs:
            # The Data Manager shows its default tab only while no tab is saved.
            self._add_tab({"title": "Default"})
        queued = [
            task_filter("predictions_score", "less_or_equal", ranks.LAST_SCORE),
            task_filter("total_annotations", "equal", 0),
        ]
        data = {
            "title": TAB_TITLE,
            "ordering": ["tasks:predictions_score"],
            "filters": all_of(queued),
            "hiddenColumns": {"explore": HIDDEN_COLUMNS, "labeling": HIDDEN_COLUMNS},
        }
        self._state.tab_id = (ours or self._add_tab(data))["id"]
        self._save()

    def undo(
        self, project: Json, tasks: Mapping[int, Task], writer: Writer, pre_annotations: bool
    ) -> Iterator[None]:
        """Put back all that was changed, a write a step, and optionally remove pre-annotations."""
        state = self._state
        for name, value in list(state.original_fields.items()):
            # A version that no longer exists is refused; a choice made since then is respected.
            if project[name] in (SAMPLING, "", None):
                with contextlib.suppress(RefusedError):
                    self._patch({name: value})
            del state.original_fields[name]
        writer.unlock_all(tasks, None, project["maximum_annotations"])
        if state.tab_id is not None:
            with contextlib.suppress(NotFoundError):
                self._studio.call("DELETE", f"/api/dm/views/{state.tab_id}/")
        self.remove_webhook()
        for task in tasks.values():
            for row in task.rows:
                if row.is_ours and (pre_annotations or not row.is_pre_annotation):
                    writer.delete(task, row)
                    yield
        state.model_id = state.tab_id = None
        state.in_hand = []
        self._save()

    @property
    def _hook_url(self) -> str:
        return self._state.model_url.rstrip("/") + "/webhook"

    def _webhooks(self) -> Iterator[Json]:
        hooks = self._studio.call("GET", "/api/webhooks/", project=self._id)
        return (hook for hook in hooks if hook["url"] == self._hook_url)

    def _patch(self, fields: Json) -> Json:
        return dict(self._studio.call("PATCH", f"/api/projects/{self._id}", fields))

    def _add_tab(self, data: Json) -> Json:
        body = {"project": self._id, "data": {"type": "list", "target": "tasks"} | data}
        return dict(self._studio.call("POST", "/api/dm/views/", body))
