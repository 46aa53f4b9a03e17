"""The uniform model soup (Wortsman et al. 2022): heads at three learning rates, averaged.

There is no validation set to choose a rate with, and the mean of the weights needs none.
"""

from collections.abc import Sequence

import numpy as np

from coldstart.arrays import Floats, Mask
from coldstart.heads.head import BIAS_INPUT, Head, activate, encode
from coldstart.heads.labels import Label

RATES = {"fast": 0.1, "medium": 0.01, "slow": 0.001}
STEPS = 100
MOMENTUM = 0.9
NEVER = -1e4
"""The logit of a class that a head has no label of."""


def fit_heads(
    inputs: Floats, labels: Sequence[Label], subsets: Mask, member: str = "soup"
) -> list[Head]:
    """One head for each row of the (heads, n) `subsets`, trained on the labels that it marks.

    `inputs` is (n, width), or (n, views, width) to train on several views of each image.
    """
    classes, targets = encode(labels)
    counts = subsets.astype(np.float32) @ targets
    is_multi_label = bool((targets.sum(axis=1) != 1).any())
    # Every step is on all labels, weighted so that the classes count alike. That is the mean of
    # the paper's class-balanced batches, with no randomness.
    shares = subsets * (targets / np.maximum(counts, 1)[:, None]).max(axis=2)
    views = inputs.shape[1] if inputs.ndim == 3 else 1
    weights = _descend(
        inputs.reshape(-1, inputs.shape[-1]),
        targets.repeat(views, axis=0),
        (shares / shares.sum(axis=1, keepdims=True) / views).repeat(views, axis=1),
        np.array(list(RATES.values()) if member == "soup" else [RATES[member]], np.float32),
        is_multi_label,
    ).mean(axis=1)
    gives_sets = any(isinstance(label, tuple) for label in labels)
    return [
        Head(
            tuple(name for name, is_seen in zip(classes, seen, strict=True) if is_seen),
            own[seen, :-1],
            own[seen, -1] * BIAS_INPUT,
            count[seen],
            gives_sets,
            is_multi_label,
        )
        for own, count, seen in zip(weights, counts, counts > 0, strict=True)
    ]


def _descend(
    inputs: Floats, targets: Floats, shares: Floats, rates: Floats, is_multi_label: bool
) -> Floats:
    """(heads, rates, classes, width + 1). All heads and members take each step together."""
    inputs = np.hstack([inputs, np.full((len(inputs), 1), BIAS_INPUT)], dtype=np.float32)
    columns, wanted = np.ascontiguousarray(inputs.T), np.ascontiguousarray(targets.T)
    shape = (len(shares), len(rates), len(wanted))
    offsets = np.where(shares @ targets, 0, NEVER).astype(np.float32)[:, None, :, None]
    steps = np.broadcast_to(rates[:, None], shape).ravel()
    # BLAS is twice as fast with the long side first, and the softmax with the long side last.
    weights, velocity = np.zeros((2, len(columns), len(steps)), np.float32)
    logits = np.empty((*shape, len(inputs)), np.float32)
    for decay in ((1 + np.cos(np.pi * np.arange(STEPS) / STEPS)) / 2).astype(np.float32):
        np.add((inputs @ weights).T.reshape(logits.shape), offsets, out=logits)
        errors = activate(logits, is_multi_label, axis=2)
        errors -= wanted
        errors *= shares[:, None, None]
        velocity *= MOMENTUM
        velocity += columns @ errors.reshape(len(steps), -1).T
        weights -= steps * decay * velocity
    return weights.T.reshape(*shape, -1)
