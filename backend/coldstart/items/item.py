"""The pipeline's only view of a pool of images."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

from coldstart.arrays import Pixels

READERS = min(max(os.cpu_count() or 1, 4), 16)
AHEAD_BYTES = 2**24


@dataclass(frozen=True, slots=True)
class Item:
    """What gets one label."""

    key: str
    """A hash that names its picture in every store. Items with one key share their features."""
    name: str


class Images(ABC):
    """Items, and the way to their pictures. The pipeline knows nothing else of files."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        """One for each key, in the order in which their features are wanted."""

    @abstractmethod
    def pixels(self, item: Item, size: int) -> Pixels | None:
        """(size, size, 3), or None for a failure, which the source notes. Called from threads."""

    @abstractmethod
    def why_not(self, item: Item) -> str:
        """Why `pixels` gave None."""

    def usable(self) -> Sequence[Item]:
        """The items that count as the pool. A source may leave out those that it cannot get."""
        return self.items

    def stream(self, items: Iterable[Item], size: int) -> Iterator[tuple[Item, Pixels]]:
        """The readable ones, in order. Reading stays only a little ahead of their use."""
        readers = ThreadPoolExecutor(READERS)
        started = ((item, readers.submit(self.pixels, item, size)) for item in items)
        try:
            ahead = deque(islice(started, min(max(AHEAD_BYTES // (3 * size**2), READERS), 256)))
            while ahead:
                item, reading = ahead.popleft()
                ahead.extend(islice(started, 1))
                if (pixels := reading.result()) is not None:
                    yield item, pixels
        finally:
            readers.shutdown(wait=False, cancel_futures=True)
