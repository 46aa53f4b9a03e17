"""k-means for the strategies that pick by cluster."""

import warnings

import numpy as np

from coldstart.arrays import Floats, Rows

MOST_POINTS = 20_000
"""Larger pools are clustered, and picked from, by a random sample of this size."""


def cluster(points: Floats, count: int, seed: int) -> tuple[list[Rows], Floats]:
    """Each cluster's rows, largest cluster first, and each point's distance to its centre."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Copies leave clusters empty.
        fitted = KMeans(min(count, len(points)), n_init=1, random_state=seed).fit(points)
    distances = np.linalg.norm(points - fitted.cluster_centers_[fitted.labels_], axis=1)
    ordered = np.argsort(fitted.labels_, kind="stable")
    groups = np.split(ordered, np.flatnonzero(np.diff(fitted.labels_[ordered])) + 1)
    return sorted(groups, key=len, reverse=True), distances
