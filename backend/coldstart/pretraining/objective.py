"""What a self-supervised method gives the trainer, and gets from it."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from lightly.utils.dist import gather
from torch import Tensor, nn

from coldstart import team
from coldstart.encoders.runtime import Forward
from coldstart.options import Recipe
from coldstart.pretraining.augment import augment


@dataclass(frozen=True)
class Batch:
    """This process's share of one step's images."""

    images: Tensor
    draws: Tensor
    """(images, 2, DRAWS) uniform numbers."""
    recipe: Recipe
    size: int
    stem: Forward
    """The encoder's frozen layers."""

    def two_views(self) -> Tensor:
        """The stem's output for both views of each image, one after the other."""
        pairs = self.images.repeat_interleave(2, dim=0)
        return self.stem(augment(pairs, self.draws.flatten(0, 1), self.recipe, self.size))


class Outcome(NamedTuple):
    loss: Tensor
    watched: tuple[Tensor, ...] = ()
    """For the collapse monitor. A head's batch norm can hide a collapse in the encoder below."""
    accuracy: Tensor | None = None


class Objective(nn.Module):
    """A method's heads and loss around `top`, the encoder's trainable layers."""

    def __init__(self, top: nn.Module) -> None:
        super().__init__()
        self.top = top

    def after_step(self, progress: float) -> None:
        """For methods with state that is not learnt by gradient."""


def everyone(rows: Tensor) -> Tensor:
    """The rows of all processes. Heads see the whole batch, so every negative counts."""
    return torch.cat(gather(rows.contiguous())) if team.size() > 1 else rows
