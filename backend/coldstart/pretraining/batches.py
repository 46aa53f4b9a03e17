"""The images and random numbers of each step, as a function of the seed and the step alone."""

import functools
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from coldstart import team
from coldstart.arrays import Pixels, Rows
from coldstart.encoders.embedding import to_images
from coldstart.errors import InputError
from coldstart.items.item import READERS, Images
from coldstart.pretraining.augment import DRAWS
from coldstart.pretraining.schedule import Schedule

CACHE_BYTES = 2**30


class Batches:
    """Reads one step ahead. A pool that is seen more than once stays in memory if it fits."""

    def __init__(self, images: Images, size: int, seed: int, schedule: Schedule) -> None:
        self._images, self._size, self._seed, self._device = images, size, seed, schedule.device
        self._items = sorted(images.usable(), key=lambda item: item.key)
        is_repeated = schedule.steps * schedule.batch > 2 * len(self._items)
        self._load = functools.lru_cache(CACHE_BYTES // (3 * size**2) * is_repeated)(self._read)
        self._shuffle = functools.lru_cache(1)(self._epoch)
        self._readers = ThreadPoolExecutor(READERS)
        self._ahead: dict[tuple[int, int], list[Future[Pixels]]] = {}

    def __len__(self) -> int:
        return len(self._items)

    def get(self, step: int, batch: int) -> tuple[Tensor, Tensor]:
        """This process's share of the images and of the draws. `batch` counts all processes."""
        loading = self._ahead.get((step, batch)) or self._start(step, batch)
        self._ahead = {(step + 1, batch): self._start(step + 1, batch)}
        draws = np.random.default_rng([self._seed, 1, step]).random((batch, 2, DRAWS), np.float32)
        images = to_images([future.result() for future in loading], self._device)
        return images, torch.from_numpy(draws[_share(batch)])

    def _start(self, step: int, batch: int) -> list[Future[Pixels]]:
        epoch, turn = divmod(step, len(self) // batch)
        rows = self._shuffle(epoch)[turn * batch : (turn + 1) * batch][_share(batch)]
        return [self._readers.submit(self._load, row) for row in rows.tolist()]

    def _epoch(self, epoch: int) -> Rows:
        return np.random.default_rng([self._seed, 0, epoch]).permutation(len(self))

    def _read(self, row: int) -> Pixels:
        """An unreadable image gives its place to the next. Embedding reports it."""
        for offset in range(len(self)):
            item = self._items[(row + offset) % len(self)]
            if (pixels := self._images.pixels(item, self._size)) is not None:
                return pixels
        raise InputError(f"No image can be read. {item.name}: {self._images.why_not(item)}.")


def _share(batch: int) -> slice:
    return slice(team.rank() * batch // team.size(), (team.rank() + 1) * batch // team.size())
