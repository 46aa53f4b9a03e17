"""A project's own settings, and its entries under Settings > Model."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from coldstart_ls.client import Json, Studio
from coldstart_ls.errors import StudioError
from coldstart_ls.reading.tasks import VERSION_PREFIX, Totals

OLDEST_RELEASE, NEWEST_RELEASE = (1, 13), (1, 23)
RELEASE_REMEDY = "Use a release from {}.{} to {}.{}.".format(*OLDEST_RELEASE, *NEWEST_RELEASE)
STREAM_FIELDS = ("model_version", "sampling", "show_overlap_first")


@dataclass(frozen=True)
class Project:
    id: int
    title: str
    created: datetime
    label_config: str
    stream: Json
    """The settings that decide which task Label All Tasks serves."""
    shows_guesses: bool
    overlap: int
    """Annotations wanted for each task."""
    overlap_rule: str
    """When this changes, Label Studio rewrites tasks without marking them as changed."""
    totals: Totals

    @classmethod
    def read(cls, item: Json) -> Self:
        annotations = item["total_annotations_number"] + item["skipped_annotations_number"]
        return cls(
            item["id"],
            item["title"],
            datetime.fromisoformat(item["created_at"]),
            item["label_config"],
            {name: item[name] for name in STREAM_FIELDS},
            item["show_collab_predictions"],
            item["maximum_annotations"],
            "{maximum_annotations} {overlap_cohort_percentage} {skip_queue}".format(**item),
            Totals(item["task_number"], annotations, item["total_predictions_number"]),
        )

    @classmethod
    def fetch(cls, studio: Studio, project_id: int) -> Self:
        return cls.read(studio.call("GET", f"/api/projects/{project_id}"))


@dataclass(frozen=True)
class ModelEntry:
    id: int
    title: str
    url: str
    version: str
    typed_settings: Any
    state: str
    error: str


@dataclass(frozen=True)
class ModelEntries:
    ours: ModelEntry | None = None
    others: Sequence[ModelEntry] = ()

    @classmethod
    def fetch(
        cls, studio: Studio, project_id: int, known_id: int | None = None, known_url: str = ""
    ) -> Self:
        """Label Studio calls each model's /setup before it answers."""
        items = studio.call("GET", "/api/ml/", project=project_id)
        if any("extra_params" not in item for item in items):
            raise StudioError(f"This Label Studio keeps no settings for a model. {RELEASE_REMEDY}")
        entries = [
            ModelEntry(
                item["id"],
                item["title"] or "",
                item["url"],
                item["model_version"] or "",
                item["extra_params"],
                item["state"],
                item["error_message"] or "",
            )
            for item in items
        ]
        entries.sort(key=lambda entry: entry.id)
        found = (
            e
            for e in entries
            if e.id == known_id or e.url == known_url or e.version.startswith(VERSION_PREFIX)
        )
        ours = next(found, None)
        return cls(ours, [entry for entry in entries if entry is not ours])

    @property
    def rivalry(self) -> str:
        """The problem with having other models, if there are any."""
        if not self.others:
            return ""
        return (
            f"The project has another model, '{self.others[0].title}'. Label Studio asks only one "
            "model of a project for guesses, so delete the other under Settings > Model."
        )
