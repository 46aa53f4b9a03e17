"""Confidence that means what it says, with no validation set.

Each label is predicted by a head that never saw it, and the logits are scaled so that confidence
matches how often those predictions are right. Picked images are harder than the pool, so each
counts by the share of the pool that it is closest to.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from coldstart.arrays import Floats, Mask, blocks
from coldstart.geometry.distances import squared_distances
from coldstart.heads.head import Head, activate
from coldstart.heads.labels import Label, as_text, names_of

FOLDS = 5
SCALES = np.exp(np.linspace(-3, 3, 61, dtype=np.float32))
PRIOR_SPREAD = 0.5
"""Of the logarithm of the scale. It holds the scale near 1 while labels are few."""


@dataclass(frozen=True)
class HeldOut:
    """What a head trained without each label makes of its image."""

    guesses: list[Label]
    is_right: Mask
    support: Floats
    """The probability of the given label, against that of the guess."""
    confidence: Floats
    """(SCALES, labels)."""


@dataclass(frozen=True)
class Calibration:
    held_out: HeldOut
    scale: float
    posterior: Floats
    """The chance of each of SCALES."""


def hold_out(inputs: Floats, labels: Sequence[Label], fit: Callable[[Mask], list[Head]]) -> HeldOut:
    """`fit` trains one head for each row of a (heads, labels) mask."""
    by_class = np.argsort([as_text(label) for label in labels], kind="stable")
    trained_on = by_class.argsort() % FOLDS != np.arange(min(FOLDS, len(labels)))[:, None]
    guesses, support = list(labels), np.ones(len(labels))
    confidence = np.ones((len(SCALES), len(labels)))
    for fold, head in enumerate(fit(trained_on) if len(labels) > 1 else ()):
        held = by_class[fold::FOLDS]
        probabilities = head.probabilities(inputs[held])
        confidence[:, held] = head.confidence_by_scale(inputs[held], SCALES)
        support[held] = _support(head, probabilities, [labels[at] for at in held])
        for at, guess in zip(held, head.decide(probabilities), strict=True):
            guesses[at] = guess
    is_right = np.array([names_of(a) == names_of(b) for a, b in zip(guesses, labels, strict=True)])
    return HeldOut(guesses, is_right, support, confidence)


def calibrate(held_out: HeldOut, inputs: Floats, pool: Floats) -> Calibration:
    """`inputs` are the labelled images', and `pool` a random sample of all images'."""
    mass = np.ones(len(inputs))
    for block in blocks(len(pool), len(inputs)):
        np.add.at(mass, squared_distances(pool[block], inputs).argmin(axis=1), 1)
    mass /= mass.mean()
    confidence = held_out.confidence.clip(1e-4, 1 - 1e-4)
    evidence = np.log(np.where(held_out.is_right, confidence, 1 - confidence)) @ mass
    prior = -((np.log(SCALES) / PRIOR_SPREAD) ** 2) / 2
    # Uneven weights carry less evidence than their number suggests.
    posterior = activate(evidence / np.mean(mass**2) + prior, is_multi_label=False, axis=0)
    return Calibration(held_out, float(SCALES[(evidence + prior).argmax()]), posterior)


def _support(head: Head, probabilities: Floats, labels: Sequence[Label]) -> Floats:
    names = [names_of(label) for label in labels]
    given = np.array([[name in own for name in head.classes] for own in names])
    otherwise = 1 - probabilities if head.is_multi_label else 1
    chance = np.where(given, probabilities, otherwise).prod(axis=1)
    # For the only label of a class, nothing speaks for or against it.
    is_known = given.sum(axis=1) == [len(own) for own in names]
    return np.where(is_known, chance / head.confidence(probabilities), np.nan)
