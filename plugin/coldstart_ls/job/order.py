"""What the worker asks of the feature job."""

from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from coldstart.options import Options


class Source(NamedTuple):
    key: str
    task: int
    address: str
    name: str


class Order(BaseModel):
    studio_url: str
    token: str = Field(repr=False)
    root: Path
    files_root: Path | None
    options: Options
    features_file: Path | None
    sources: list[Source]
    """In the order in which their features are wanted."""
    also_keep: list[str]
    """All that is stored under any other key is deleted."""
