"""All that Label Studio cannot tell the backend again about a project."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from coldstart.records import Record
from coldstart_ls.client import Json


class Hold(BaseModel, frozen=True):
    """A task that Label Studio has given to someone, and locks for them until they answer."""

    task: int
    since: datetime
    is_seen: bool = True
    """False where the backend could not watch, and only presumes it."""
    user: int | None = None
    after_row: int = 0
    """The task's newest prediction row before. The next one is on the holder's screen."""


class State(Record):
    model_config = ConfigDict(frozen=True)
    without_backup = (
        "delete it. No label is lost, but an audit's labels then count against the budget, and "
        "`disconnect` cannot restore the project's own task order"
    )

    format: int = 2
    server: str = ""
    """The `identity` of the Label Studio that has the project."""
    model_id: int | None = None
    model_url: str = ""
    settings: Any = None
    """As they were typed."""

    holds: tuple[Hold, ...] = ()
    promoted: tuple[int, ...] = ()
    audit: tuple[int, ...] = ()
    publish: bool = False
    """Start Training was clicked, and the pre-annotations are not all written yet."""
    questions_added_at: dict[str, datetime | None] | None = None

    original_fields: Json = Field(default_factory=dict)
    original_overlaps: dict[int, int] = Field(default_factory=dict)
    project_overlap: int | None = None
    """The project's own overlap when those were noted."""
    tab_id: int | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, values: Json) -> Json:
        if values.get("format") != 1:
            return values
        since = datetime.now(UTC)
        holds = [Hold(task=task, since=since, is_seen=False) for task in values.get("in_hand", ())]
        return values | {"format": 2, "holds": holds}


class StateFile:
    """The state is replaced as a whole, and only once its successor is safe on disk."""

    def __init__(self, path: Path) -> None:
        self.state, self._path = State.load(path), path

    def replace(self, state: State) -> None:
        if state != self.state:
            state.write(self._path)
            self.state = state

    def update(self, **changes: object) -> None:
        self.replace(self.state.model_copy(update=changes))
