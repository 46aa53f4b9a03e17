"""Streaming image files through a network."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed

from coldstart.arrays import Floats, Pixels
from coldstart.encoders.devices import device, is_out_of_memory, world
from coldstart.encoders.encoder import Encoder
from coldstart.encoders.runtime import Forward, frozen
from coldstart.errors import InputError, UnreadableImageError
from coldstart.images.decode import read_file, square
from coldstart.pool import MAPPED_BYTES
from coldstart.progress import Progress, Step

ROUND = 512
"""Images that each process embeds between one exchange of results and the next."""


def load_pixels(path: Path, size: int) -> Pixels | UnreadableImageError:
    try:
        return square(read_file(path), size)
    except UnreadableImageError as error:
        return UnreadableImageError(str(error))  # Without the traceback, which holds the bytes.


def to_images(pixels: Sequence[Pixels]) -> Tensor:
    """(n, 3, size, size) in 0..1, on the device."""
    return torch.from_numpy(np.stack(pixels)).to(device()).permute(0, 3, 1, 2) / 255


@dataclass
class Embedder:
    """Gives each file its row of `forward`'s output, or the reason that it has none."""

    forward: Forward
    size: int
    batch: int = 0

    def __call__(
        self, paths: Iterable[Path]
    ) -> Iterator[tuple[Path, Floats | UnreadableImageError]]:
        self.batch = self.batch or (32 if device().type == "cpu" else 256)
        waiting = iter(paths)
        with ThreadPoolExecutor(torch.get_num_threads()) as readers:

            def read_ahead() -> list[tuple[Path, Future[Pixels | UnreadableImageError]]]:
                batch = islice(waiting, self.batch)
                return [(path, readers.submit(load_pixels, path, self.size)) for path in batch]

            upcoming = read_ahead()
            while upcoming:
                loaded = [(path, future.result()) for path, future in upcoming]
                upcoming = read_ahead()
                rows = iter(self._run([one for _, one in loaded if isinstance(one, np.ndarray)]))
                for path, one in loaded:
                    yield path, next(rows) if isinstance(one, np.ndarray) else one

    def _run(self, pixels: list[Pixels]) -> list[Floats]:
        rows: list[Floats] = []
        while len(rows) < len(pixels):
            try:
                batch = to_images(pixels[len(rows) : len(rows) + self.batch])
                rows.extend(self.forward(batch).cpu().numpy())
            except RuntimeError as error:
                if not is_out_of_memory(error) or self.batch == 1:
                    raise
                self.batch //= 2
        return rows


def feature_embedder(encoder: Encoder) -> Embedder:
    network = frozen(encoder.network, encoder.size, encoder.is_transformer)
    return Embedder(lambda images: encoder.reduce(network(images)), encoder.size)


def embed_files(
    embedder: Embedder, paths: Sequence[Path], stage: str, progress: Progress
) -> tuple[Floats, dict[int, str]]:
    """The rows of the readable files, in order, and why each of the others failed.

    Under torchrun the files are shared out, and every process gets the whole result.
    """
    rank, processes = world()
    mine = embedder(paths[rank::processes])
    shape = embedder.forward(torch.zeros(1, 3, embedder.size, embedder.size, device=device())).shape
    rows, kept, failures = _storage((len(paths), *shape[1:])), 0, {}
    for start in range(0, len(paths), ROUND * processes):
        block = np.full((ROUND, *shape[1:]), np.inf, np.float32)
        for index, (_, row) in enumerate(islice(mine, ROUND)):
            if isinstance(row, np.ndarray):
                block[index] = row
            progress(Step(stage, min(start + (index + 1) * processes, len(paths)), len(paths)))
        block = _interleaved(block, processes)[: len(paths) - start]
        failed = np.isinf(block.reshape(len(block), -1)[:, 0])
        for index in (start + np.flatnonzero(failed)).tolist():
            # Reading it again is simpler than sending text between processes.
            reason = load_pixels(paths[index], embedder.size)
            failures[index] = (
                "it changed while it was read" if isinstance(reason, np.ndarray) else str(reason)
            )
        block = block[~failed]
        rows[kept : kept + len(block)] = block
        kept += len(block)
    if not kept:
        raise InputError(f"No image can be read. {paths[0]}: {failures[0]}.")
    return rows[:kept], failures


def _storage(shape: tuple[int, ...]) -> Floats:
    if 4 * np.prod(shape) < MAPPED_BYTES:
        return np.empty(shape, np.float32)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.float32, "w+", shape=shape)


def _interleaved(block: Floats, processes: int) -> Floats:
    if processes == 1:
        return block
    own = torch.from_numpy(block).to(device())
    parts = [torch.empty_like(own) for _ in range(processes)]
    distributed.all_gather(parts, own)
    return torch.stack(parts, dim=1).flatten(0, 1).cpu().numpy()
