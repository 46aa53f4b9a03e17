"""Labels that may be slips."""

from typing import NamedTuple

import numpy as np

from coldstart.heads.labels import Label
from coldstart.learner import Learner


class Look(NamedTuple):
    row: int
    label: Label
    guess: Label
    is_disputed: bool
    """The other labels know its class, and point to another."""


def second_looks(learner: Learner) -> list[Look]:
    """Every label, the one that the other labels support least first."""
    fit = learner.fit
    held_out = fit.calibration.held_out
    disputed = ~held_out.is_right & ~np.isnan(held_out.support)
    return [
        Look(int(fit.rows[at]), fit.labels[at], held_out.guesses[at], bool(disputed[at]))
        for at in np.argsort(held_out.support, kind="stable")
    ]
