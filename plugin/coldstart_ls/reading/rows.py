"""The prediction rows that the backend keeps in Label Studio, and how it knows them as its own."""

from dataclasses import dataclass
from datetime import datetime

from coldstart_ls.client import Json

VERSION_PREFIX = "coldstart-"
RETIRED_VERSION = VERSION_PREFIX + "unqueued"
# Rank rows must carry the model's title as their version, which can be renamed and which other
# rows may share. So they are marked in a field that Label Studio stores and does not use.
RANK_MARK = ["coldstart-rank"]


@dataclass(frozen=True, slots=True)
class Row:
    id: int
    version: str
    score: float
    result: list[Json]
    is_rank: bool
    changed: datetime

    @classmethod
    def read(cls, prediction: Json) -> "Row":
        version = prediction["model_version"] or ""
        is_rank = prediction["neighbors"] == RANK_MARK
        return cls(
            prediction["id"],
            version,
            prediction["score"] or 0.0,
            prediction["result"] if is_rank or version.startswith(VERSION_PREFIX) else [],
            is_rank,
            datetime.fromisoformat(prediction["updated_at"]),
        )

    @property
    def is_ours(self) -> bool:
        return self.is_rank or self.version.startswith(VERSION_PREFIX)

    @property
    def is_pre_annotation(self) -> bool:
        return self.is_ours and not self.is_rank and self.version != RETIRED_VERSION


def same_answers(left: list[Json], right: list[Json]) -> bool:
    return [(r["from_name"], r["value"]) for r in left] == [
        (r["from_name"], r["value"]) for r in right
    ]
