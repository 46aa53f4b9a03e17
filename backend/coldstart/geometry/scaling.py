"""From features to the points that selection measures, and on to the inputs of a head.

Raw features make furthest-point sampling collect outliers. Half-whitened principal components
at unit length do not. Blending each point with its neighbours in the pool then lets a head with
a hundred labels use the shape of thousands of images.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coldstart.arrays import Floats, Rows, blocks, unit_length

COMPONENTS = 128
NEIGHBOURS = 16
SHARPNESS = 10
"""How much more the closest neighbours count, which protects classes of a few images."""
REACH_NEIGHBOURS = 8
INPUT_LENGTH = 5
"""The soup's learning rates suit inputs of this length."""
GROUP = 16


class Neighbourhood(NamedTuple):
    inputs: Floats
    reach: Floats
    """Mean squared distance to the nearest neighbours: small in a dense region."""


@dataclass(frozen=True)
class Scaling:
    """With no arrays, it passes features through, as the paper's head wants them."""

    centre: Floats | None = None
    axes: Floats | None = None
    anchors: Floats | None = None

    def inputs(self, features: Floats) -> Floats:
        return self.smooth(self.project(features)).inputs

    def project(self, features: Floats) -> Floats:
        if self.centre is None or self.axes is None:
            return features
        points = np.empty((len(features), self.axes.shape[1]), np.float32)
        for block in blocks(*features.shape):
            points[block] = unit_length(
                (features[block] - self.centre).astype(np.float32) @ self.axes
            )
        return points

    def smooth(self, points: Floats) -> Neighbourhood:
        inputs, reach = np.array(points, np.float32), np.ones(len(points), np.float32)
        if (anchors := self.anchors) is None:
            return Neighbourhood(inputs, reach)
        count = neighbour_count(len(anchors))
        for block in blocks(len(points), len(anchors) // 2):
            similarity = points[block] @ anchors.T
            # The closest anchor is the image itself, if it is one. It is passed over either way,
            # so that a new image is treated as it would be in the pool.
            nearest = _top(similarity, count + 1)[:, 1:]
            if count:
                closeness = np.take_along_axis(similarity, nearest, axis=1)
                weights = np.exp(SHARPNESS * (closeness - closeness[:, :1]))
                weights /= weights.sum(axis=1, keepdims=True)
                inputs[block] += (weights[:, None] @ anchors[nearest])[:, 0]
                reach[block] = 2 - 2 * closeness[:, :REACH_NEIGHBOURS].mean(axis=1).clip(max=1)
        return Neighbourhood(INPUT_LENGTH * unit_length(inputs), reach)


def neighbour_count(anchors: int) -> int:
    """In a small pool, a large neighbourhood would span several classes."""
    return min(NEIGHBOURS, anchors // 20)


def principal_axes(centred: Floats, seed: int) -> Floats:
    """(d, at most COMPONENTS), each divided by the square root of its standard deviation."""
    rows = (centred / (np.abs(centred).max() or 1)).astype(np.float32)
    # A few power iterations find the leading subspace of wide features sooner than all of it.
    subspace = np.eye(rows.shape[1], min(rows.shape[1], 3 * COMPONENTS), dtype=np.float32)
    if rows.shape[1] > 3 * COMPONENTS:
        subspace = np.random.default_rng(seed).standard_normal(subspace.shape, np.float32)
        for _ in range(2):
            subspace = np.linalg.qr(rows.T @ (rows @ subspace))[0]
        rows = rows @ subspace
    energy, turn = np.linalg.eigh((rows.T @ rows).astype(np.float64))
    # Whitening nearly every direction of a small pool would make all its images equally far apart.
    count = min(COMPONENTS, max(len(rows) // 4, 8), max(int((energy > 1e-7 * energy[-1]).sum()), 1))
    energy, turn = energy[::-1][:count], turn[:, ::-1][:, :count]
    axes: Floats = subspace @ turn * (np.maximum(energy, 1e-30) / max(energy[0], 1e-30)) ** -0.25
    return (axes / (np.abs(centred).max() or 1)).astype(np.float32)


def _top(values: Floats, count: int) -> Rows:
    """Columns of each row's `count` highest values, highest first.

    They lie in the `count` groups of columns with the highest maxima, which are quick to find.
    """
    rows, groups = len(values), values.shape[1] // GROUP
    columns = np.broadcast_to(np.arange(values.shape[1]), values.shape)
    if groups > count:
        maxima = values[:, : groups * GROUP].reshape(rows, GROUP, groups).max(axis=1)
        best = np.argpartition(maxima, -count, axis=1)[:, -count:]
        members = (best[:, :, None] + groups * np.arange(GROUP)).reshape(rows, -1)
        columns = np.hstack([members, columns[:, groups * GROUP :]])
        values = np.take_along_axis(values, columns, axis=1)
    kept = np.argpartition(values, -count, axis=1)[:, -count:]
    order = np.argsort(-np.take_along_axis(values, kept, axis=1), axis=1)
    return np.take_along_axis(columns, np.take_along_axis(kept, order, axis=1), axis=1)
