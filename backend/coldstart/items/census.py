"""A small record of a pool, from which its overlap with a later pool can be told."""

import heapq
from collections.abc import Collection
from typing import Self

from pydantic import BaseModel

SAMPLE = 256


class Census(BaseModel, frozen=True):
    count: int = 0
    sample: tuple[str, ...] = ()
    """The lowest keys. Keys are hashes, so these are a random sample."""

    @classmethod
    def of(cls, keys: Collection[str]) -> Self:
        return cls(count=len(keys), sample=tuple(heapq.nsmallest(SAMPLE, keys)))

    def share_in(self, keys: Collection[str]) -> float:
        """Roughly, the share of the counted items that are among `keys`."""
        return sum(key in keys for key in self.sample) / len(self.sample) if self.sample else 1
