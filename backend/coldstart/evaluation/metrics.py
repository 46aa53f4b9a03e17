"""Scores over all of a set's classes, so that a class that was never picked scores 0."""

import numpy as np
from sklearn.metrics import average_precision_score, cohen_kappa_score, f1_score, recall_score

from coldstart.arrays import Floats, Mask, Rows

CALIBRATION_BINS = 15
TITLES = {
    "macro_f1": "Macro-F1",
    "balanced_accuracy": "Balanced accuracy",
    "kappa": "Cohen's kappa",
    "auprc": "Area under precision-recall",
    "calibration_error": "Expected calibration error",
    "classes_found": "Classes found",
    "selection_seconds": "Selection time (s)",
}


def score(truth: Rows, probabilities: Floats) -> dict[str, float]:
    """`probabilities` is (images, all classes)."""
    guesses, classes = probabilities.argmax(axis=1), np.arange(probabilities.shape[1])
    tested = np.unique(truth)
    areas = [average_precision_score(truth == c, probabilities[:, c]) for c in tested]
    return {
        "macro_f1": f1_score(truth, guesses, labels=classes, average="macro", zero_division=0),
        "balanced_accuracy": recall_score(truth, guesses, labels=tested, average="macro"),
        "kappa": cohen_kappa_score(truth, guesses),
        "auprc": float(np.mean(areas)),
        "calibration_error": calibration_error(probabilities.max(axis=1), guesses == truth),
    }


def calibration_error(confidence: Floats, right: Mask) -> float:
    """The gap between confidence and accuracy, averaged over bins of equal width."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, weights=confidence - right)).sum() / len(right))
