"""The order of the queue, and the scores that make Label Studio serve it.

With uncertainty sampling, Label All Tasks serves the lowest score first.
"""

from collections.abc import Mapping, Sequence

WINDOW = 100
"""Tasks ranked ahead, which is how long the queue outlives the backend."""
FRONT = 5
"""Places rewritten after each label. The rest is rewritten when annotators pause."""
ENDGAME = 2
"""The last places are never swapped: in mid-swap, an annotator could find none left."""

# So small that the Data Manager shows 0.00, and nobody takes a rank for a confidence.
LAST_SCORE = 1e-3
STOP_SCORE = 2e-3
STEP = 1e-12


def merge(fresh: Sequence[int], standing: Sequence[int], places: int) -> list[int]:
    """The learner's `fresh` front, then the `standing` order, then the rest of `fresh`."""
    front = fresh[:FRONT] if places > ENDGAME else ()
    return list(dict.fromkeys([*front, *standing, *fresh]))[:places]


def scores(order: Sequence[int], current: Mapping[int, float]) -> dict[int, float]:
    """Rising scores for `order` that keep the `current` ones behind the last change."""
    result, ceiling = {}, LAST_SCORE
    for task in reversed(order):
        score = current.get(task, ceiling)
        ceiling = result[task] = score if score < ceiling else ceiling - STEP
    return dict(reversed(result.items()))
