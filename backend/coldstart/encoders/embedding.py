"""Streaming pictures through a network."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from coldstart.arrays import Floats, Pixels
from coldstart.encoders.devices import CPU, is_out_of_memory
from coldstart.encoders.encoder import Encoder
from coldstart.encoders.runtime import Forward, frozen
from coldstart.items.item import Item


def to_images(pixels: Sequence[Pixels], device: torch.device) -> Tensor:
    """(n, 3, size, size) in 0..1."""
    return torch.from_numpy(np.stack(pixels)).to(device).permute(0, 3, 1, 2) / 255


@dataclass
class Embedder:
    """Gives each picture its row of `forward`'s output."""

    forward: Forward
    device: torch.device
    batch: int = 0

    def __call__(self, pictures: Iterable[tuple[Item, Pixels]]) -> Iterator[tuple[Item, Floats]]:
        self.batch = self.batch or (32 if self.device == CPU else 256)
        waiting = iter(pictures)
        while loaded := list(islice(waiting, self.batch)):
            items, pixels = zip(*loaded, strict=True)
            yield from zip(items, self._run(pixels), strict=True)

    def _run(self, pixels: Sequence[Pixels]) -> list[Floats]:
        rows: list[Floats] = []
        while len(rows) < len(pixels):
            try:
                batch = to_images(pixels[len(rows) : len(rows) + self.batch], self.device)
                rows.extend(self.forward(batch).cpu().numpy())
            except RuntimeError as error:
                if not is_out_of_memory(error) or self.batch == 1:
                    raise
                self.batch //= 2
        return rows


def feature_embedder(encoder: Encoder, device: torch.device) -> Embedder:
    """In the encoder's own precision, whatever the device."""
    device = CPU if encoder.is_int8 else device
    network = frozen(encoder.network, encoder.size, device, encoder.is_int8)
    return Embedder(lambda images: encoder.reduce(network(images)), device)
