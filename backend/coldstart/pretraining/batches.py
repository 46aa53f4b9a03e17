"""The images and random numbers of each step, as a function of the seed and the step alone."""

import functools
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from coldstart.arrays import Pixels, Rows
from coldstart.encoders.devices import world
from coldstart.encoders.embedding import load_pixels, to_images
from coldstart.errors import InputError
from coldstart.pretraining.augment import DRAWS

CACHE_BYTES = 2**30


class Batches:
    """Reads one step ahead. A pool that is seen more than once stays in memory if it fits."""

    def __init__(self, paths: Sequence[Path], size: int, seed: int, draws_in_all: int) -> None:
        self._paths, self._size, self._seed = paths, size, seed
        kept = CACHE_BYTES // (3 * size**2) if draws_in_all > 2 * len(paths) else 0
        self._load = functools.lru_cache(kept)(self._read)
        self._shuffle = functools.lru_cache(1)(self._epoch)
        self._readers = ThreadPoolExecutor(torch.get_num_threads())
        self._ahead: dict[tuple[int, int], list[Future[Pixels]]] = {}

    def get(self, step: int, batch: int) -> tuple[Tensor, Tensor]:
        """This process's share of the images and of the draws. `batch` counts all processes."""
        loading = self._ahead.get((step, batch)) or self._start(step, batch)
        self._ahead = {(step + 1, batch): self._start(step + 1, batch)}
        draws = np.random.default_rng([self._seed, 1, step]).random((batch, 2, DRAWS), np.float32)
        images = to_images([future.result() for future in loading])
        return images, torch.from_numpy(draws[_share(batch)])

    def _start(self, step: int, batch: int) -> list[Future[Pixels]]:
        epoch, turn = divmod(step, len(self._paths) // batch)
        rows = self._shuffle(epoch)[turn * batch : (turn + 1) * batch][_share(batch)]
        return [self._readers.submit(self._load, row) for row in rows.tolist()]

    def _epoch(self, epoch: int) -> Rows:
        return np.random.default_rng([self._seed, 0, epoch]).permutation(len(self._paths))

    def _read(self, row: int) -> Pixels:
        """An unreadable image gives its place to the next. Embedding reports it."""
        for offset in range(len(self._paths)):
            pixels = load_pixels(self._paths[(row + offset) % len(self._paths)], self._size)
            if isinstance(pixels, np.ndarray):
                return pixels
        raise InputError(f"No image can be read. {self._paths[row - 1]}: {pixels}.")


def _share(batch: int) -> slice:
    rank, processes = world()
    return slice(rank * batch // processes, (rank + 1) * batch // processes)
