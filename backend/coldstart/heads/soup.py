"""The uniform model soup (Wortsman et al. 2022): heads at three learning rates, averaged.

There is no validation set to choose a rate with, and the mean of the weights needs none.
"""

from collections.abc import Sequence

import numpy as np

from coldstart.arrays import Floats
from coldstart.heads.head import BIAS_INPUT, Head, Label, activate, encode

RATES = {"fast": 0.1, "medium": 0.01, "slow": 0.001}
STEPS = 100
MOMENTUM = 0.9


def fit_head(inputs: Floats, labels: Sequence[Label], member: str = "soup") -> Head:
    """`inputs` is (n, width), or (n, views, width) to train on several views of each image."""
    classes, targets = encode(labels)
    counts, is_multi_label = targets.sum(axis=0), bool((targets.sum(axis=1) != 1).any())
    if inputs.ndim == 3:
        inputs, targets = (
            inputs.reshape(-1, inputs.shape[2]),
            targets.repeat(inputs.shape[1], axis=0),
        )
    rates = list(RATES.values()) if member == "soup" else [RATES[member]]
    weights = _descend(inputs, targets, np.array(rates, np.float32), is_multi_label).mean(axis=0)
    gives_sets = any(isinstance(label, tuple) for label in labels)
    return Head(
        classes, weights[:, :-1], weights[:, -1] * BIAS_INPUT, counts, gives_sets, is_multi_label
    )


def _descend(inputs: Floats, targets: Floats, rates: Floats, is_multi_label: bool) -> Floats:
    """(rates, classes, width + 1). All members take each step together.

    Every step is on all labels, weighted so that the classes count alike. That is the mean of the
    paper's class-balanced batches, with no randomness.
    """
    inputs = np.hstack([inputs, np.full((len(inputs), 1), BIAS_INPUT)], dtype=np.float32)
    shares = (targets / targets.sum(axis=0)).max(axis=1)
    weighted, columns = inputs * (shares / shares.sum())[:, None], np.ascontiguousarray(inputs.T)
    wanted = np.ascontiguousarray(targets.T)
    weights = np.zeros((len(rates) * len(wanted), inputs.shape[1]), np.float32)
    velocity, rates = np.zeros_like(weights), rates.repeat(len(wanted))[:, None]
    for decay in ((1 + np.cos(np.pi * np.arange(STEPS) / STEPS)) / 2).astype(np.float32):
        logits = (weights @ columns).reshape(-1, *wanted.shape)
        errors = activate(logits, is_multi_label, axis=1) - wanted
        velocity = MOMENTUM * velocity + errors.reshape(len(weights), -1) @ weighted
        weights -= rates * decay * velocity
    return weights.reshape(-1, len(wanted), inputs.shape[1])
