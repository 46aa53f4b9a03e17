"""The questions that a project asks about an image, and how answers are written in results."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from coldstart.heads.conditions import Condition
from coldstart.heads.labels import NONE, Label, names_of
from coldstart_ls.client import Json

PATH_SEPARATOR = " \u203a "


@dataclass(frozen=True)
class Question:
    """One Choices or Taxonomy control. A class is named by its alias, where it has one."""

    name: str
    image: str
    kind: str
    multiple: bool
    classes: frozenset[str]
    allows_none: bool = False
    """Submitting with nothing ticked means "none of these"."""
    conditions: tuple[Condition, ...] = ()

    @cached_property
    def answers(self) -> frozenset[str]:
        return self.classes | {NONE} if self.allows_none else self.classes

    def regions_in(self, result: Sequence[Json]) -> list[Json]:
        return [region for region in result if region.get("from_name") == self.name]

    def names_in(self, result: Sequence[Json]) -> tuple[str, ...]:
        """The classes as they were given, even those that have left the labeling config."""
        regions = self.regions_in(result)
        values = (v for region in regions for v in region.get("value", {}).get(self.kind) or ())
        return tuple(PATH_SEPARATOR.join(v) if isinstance(v, list) else str(v) for v in values)

    def region(self, label: Label, confidence: float) -> Json:
        names = [name for name in names_of(label) if name in self.classes]
        values = [n.split(PATH_SEPARATOR) for n in names] if self.kind == "taxonomy" else names
        return {
            "from_name": self.name,
            "to_name": self.image,
            "type": self.kind,
            "value": {self.kind: values},
            "score": round(confidence, 4),
        }


@dataclass(frozen=True)
class Form:
    field: str = ""
    """The task field that holds the image, such as `image` or `images[0]`."""
    questions: tuple[Question, ...] = ()
    """The first steers the queue and counts against the budget."""
    passed_over: tuple[str, ...] = ()
    """A sentence for each question of the labeling config that is not predicted."""

    @cached_property
    def conditions(self) -> dict[str, tuple[Condition, ...]]:
        return {question.name: question.conditions for question in self.questions}

    def image_of(self, data: Json) -> tuple[str | None, str]:
        """The address in a task's data, or else None and the reason."""
        value: Any = data
        for key in re.findall(r"[^.\[\]]+", self.field):
            if isinstance(value, list):
                value = {str(index): item for index, item in enumerate(value)}
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, str) and value.strip():
            return value.strip(), ""
        if isinstance(value, list):
            return None, (
                f"its '{self.field}' field is a list; name one of its images in the labeling "
                f"config, as in value='${self.field}[0]'"
            )
        return None, f"it has no image in its '{self.field}' field"
