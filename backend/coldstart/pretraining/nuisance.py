"""A last, linear layer that damps the directions in which views of one image still differ.

It is the closed form of SimCLR's aim, and does what averaging over many views would, at the cost
of one. It also shortens thousands of pooled values to a few hundred.
"""

import numpy as np
from scipy.linalg import eigh

from coldstart.arrays import Floats

WIDTH = 256
RIDGE = 1 / 4096


def invariant_basis(originals: Floats, views: Floats) -> Floats:
    """(parts x width, at most WIDTH), from paired (n, parts, width) outputs of the network."""
    spread = np.sqrt(originals.var(axis=0).sum(axis=1, keepdims=True))
    scale = np.broadcast_to(1 / np.maximum(spread, 1e-6), originals.shape[1:]).ravel()
    first, second = (rows.reshape(len(rows), -1) * scale for rows in (originals, views))
    both = np.concatenate([first, second]).astype(np.float64)
    both -= both.mean(axis=0)
    largest = (max(len(both) - WIDTH, 0), len(both) - 1)
    energy, mix = eigh(both @ both.T, subset_by_index=largest)
    kept = np.flatnonzero(energy > 1e-9 * energy[-1])
    axes = both.T @ (mix[:, kept] / np.sqrt(energy[kept]))

    changes = (second - first) @ axes
    within = changes.T @ changes
    ridge = RIDGE * np.trace(within) + 1e-9 * energy[-1]
    energy, turn = np.linalg.eigh(within + ridge * np.eye(len(within)))
    basis: Floats = scale[:, None] * (axes @ (turn * np.sqrt(ridge / energy)))
    return basis.astype(np.float32)
