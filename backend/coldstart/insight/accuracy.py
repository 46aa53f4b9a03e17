"""How accurate the head is on the pool, with no test set."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from coldstart.heads.calibration import SCALES
from coldstart.learner import Learner

Z_90 = 1.645
MODEL_ERROR = 0.02
"""What one scale cannot capture, however many labels it is fitted to."""


@dataclass(frozen=True)
class Estimate:
    labels: int
    accuracy: float
    low: float
    high: float
    """With `low`, a 90% interval."""


def estimate(learner: Learner) -> Estimate:
    """The mean calibrated confidence over the pool. The interval is the calibration's own."""
    fit = learner.fit
    means = fit.soup.confidence_by_scale(fit.pool_sample, SCALES).mean(axis=1)
    accuracy, chances = (
        np.interp(fit.calibration.scale, SCALES, means),
        fit.calibration.posterior,
    )
    margin = Z_90 * np.sqrt(chances @ (means - accuracy) ** 2 + MODEL_ERROR**2)
    low, high = np.clip([accuracy - margin, accuracy + margin], 0, 1).tolist()
    return Estimate(len(fit.rows), float(accuracy), low, high)


def audit_estimate(learner: Learner, sample: Collection[int]) -> Estimate | None:
    """From the labelled rows of a random `sample`, each predicted by a head that never saw it."""
    fit = learner.fit
    right = fit.calibration.held_out.is_right[np.isin(fit.rows, list(sample))]
    if not (n := len(right)):
        return None
    share, pull = float(right.mean()), Z_90**2 / n  # Wilson's interval.
    centre = (share + pull / 2) / (1 + pull)
    margin = float(np.sqrt(pull * share * (1 - share) + pull**2 / 4)) / (1 + pull)
    return Estimate(n, share, centre - margin, centre + margin)
