"""How crowded the pool is around each image."""

import numpy as np

from coldstart.arrays import Floats

DENSEST = 0.3
"""Of the median reach. Caps the pull of near-copies and blank frames, which have none."""
DISTINCT = 0.6
"""Of the 90th percentile of reach. Below it, an image does not count towards what is typical."""
LONELY = 2
"""Robust deviations above the median reach, from where an image fades out as an outlier."""


def density(reach: Floats) -> Floats:
    """`reach` is each image's mean squared distance to its nearest neighbours."""
    distinct = reach[reach >= DISTINCT * np.quantile(reach, 0.9)]
    typical = float(np.median(distinct))
    deviation = 1.48 * float(np.median(np.abs(distinct - typical)))
    excess = np.clip((reach - typical) / max(deviation, 0.02) - LONELY, 0, 3)
    return np.asarray(np.exp(-2 * excess) / (np.maximum(reach, DENSEST * typical) + 0.1))
