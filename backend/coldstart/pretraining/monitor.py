"""The collapse monitor of the cold-start paper."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from coldstart.errors import CollapseError

COLLAPSED = 0.05
PATIENCE = 10


def spread(outputs: Tensor) -> float:
    """Near 1 when unit-length outputs fill their sphere, and 0 when they are all one point."""
    with torch.no_grad():
        deviation = functional.normalize(outputs.float()).std(dim=0).mean()
    return float(deviation) * math.sqrt(outputs.shape[1])


class Monitor:
    def __init__(self, steps: int) -> None:
        self._steps = steps
        self._low_for = 0

    def check(self, done: int, loss: float, level: float | None) -> None:
        self._low_for = self._low_for + 1 if level is not None and level < COLLAPSED else 0
        ends_low = self._low_for > 0 and done == self._steps
        if not math.isfinite(loss) or self._low_for >= PATIENCE or ends_low:
            raise CollapseError(
                f"Pretraining collapsed at step {done} and was stopped. Check that the images "
                "differ from each other, or set pretrain to simclr or none."
            )
