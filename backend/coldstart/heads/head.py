"""A linear head, and what can be read from its probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from coldstart.arrays import Floats, Mask, blocks
from coldstart.heads.labels import NONE, Label, names_of

BIAS_INPUT = 3
"""The constant input that carries the bias, large enough for the bias to be learnt in time."""


@dataclass(frozen=True)
class Head:
    classes: tuple[str, ...]
    weights: Floats
    """(classes, width)."""
    biases: Floats
    counts: Floats
    """Labels of each class."""
    gives_sets: bool = False
    """Labels are tuples of names."""
    is_multi_label: bool = False
    """Some image had several classes, so each class is decided on its own."""

    def logits(self, inputs: Floats) -> Floats:
        """(n, classes), stored class by class, so that sums over the classes are quick."""
        logits: Floats = np.add(inputs @ self.weights.T, self.biases, order="F")
        return logits

    def probabilities(self, inputs: Floats) -> Floats:
        return activate(self.logits(inputs), self.is_multi_label, axis=1)

    def decide(self, probabilities: Floats) -> list[Label]:
        if self.is_multi_label:
            return [
                tuple(self.classes[c] for c in np.flatnonzero(row))
                for row in self._chosen(probabilities)
            ]
        names = [self.classes[index] for index in probabilities.argmax(axis=1)]
        return [(name,) if self.gives_sets else name for name in names]

    def confidence(self, probabilities: Floats) -> Floats:
        """The chance that the decision is wholly right. Classes are on the last axis."""
        if not self.is_multi_label:
            return np.asarray(probabilities.max(axis=-1))
        return np.asarray(
            np.where(self._chosen(probabilities), probabilities, 1 - probabilities).prod(axis=-1)
        )

    def confidence_by_scale(self, inputs: Floats, scales: Floats) -> Floats:
        """(scales, n): the confidence if the logits were multiplied by each scale."""
        logits = self.logits(inputs).T
        scaled = (logits * scales[block, None, None] for block in blocks(len(scales), logits.size))
        chances = (activate(part, self.is_multi_label, axis=1) for part in scaled)
        return np.concatenate([self.confidence(part.swapaxes(1, 2)) for part in chances])

    def scaled(self, scale: float) -> "Head":
        return replace(self, weights=self.weights * scale, biases=self.biases * scale)

    def doubt(self, probabilities: Floats) -> Floats:
        """1 where the decision is a toss-up and 0 where it is certain: 1 minus the margin."""
        if self.is_multi_label:
            margin = np.abs(2 * probabilities - 1).min(axis=1)
        else:
            best = probabilities.max(axis=1)
            is_best = probabilities == best[:, None]
            margin = (best - np.where(is_best, 0, probabilities).max(axis=1)) * (
                is_best.sum(1) == 1
            )
        return np.asarray(1 - margin)

    def rarity(self, probabilities: Floats) -> Floats:
        """High for images that probably belong to a class with few labels."""
        return np.asarray(probabilities @ self.counts**-0.5 / (probabilities.sum(axis=1) + 1e-9))

    def _chosen(self, probabilities: Floats) -> Mask:
        """The classes of a multi-label answer. Every label has a class, so the likeliest is in."""
        is_likeliest = probabilities == probabilities.max(axis=-1, keepdims=True)
        is_none = np.array([name == NONE for name in self.classes])
        has_none = (is_likeliest & is_none).any(axis=-1, keepdims=True)
        return np.where(has_none, is_none, ((probabilities > 0.5) | is_likeliest) & ~is_none)


def activate(logits: Floats, is_multi_label: bool, axis: int) -> Floats:
    if is_multi_label:
        return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))
    powers: Floats = logits - logits.max(axis=axis, keepdims=True)
    np.exp(powers, out=powers)
    powers *= 1 / powers.sum(axis=axis, keepdims=True)
    return powers


def encode(labels: Sequence[Label]) -> tuple[tuple[str, ...], Floats]:
    """The sorted classes, and an (n, classes) array of ones and zeros."""
    classes = tuple(sorted({name for label in labels for name in names_of(label)}))
    columns = {name: column for column, name in enumerate(classes)}
    targets = np.zeros((len(labels), len(classes)), np.float32)
    for row, label in enumerate(labels):
        for name in names_of(label):
            targets[row, columns[name]] = 1
    return classes, targets
