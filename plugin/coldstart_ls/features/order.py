"""What the worker asks of the feature job."""

from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from coldstart.options import Options


class Item(NamedTuple):
    key: str
    task: int
    source: str
    name: str
    labelled: bool


class Order(BaseModel):
    studio_url: str
    token: str = Field(repr=False)
    root: Path
    options: Options
    features_file: Path | None
    items: list[Item]
