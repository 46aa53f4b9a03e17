"""The scores that make Label Studio serve the queue in order.

With uncertainty sampling, Label All Tasks serves the lowest score first. Label Studio shows any
score as a confidence, so ranks lie below -1, where no confidence does.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

HIGHEST = -1.0
STEP = 0.01
SMALLEST_GAP = 1e-6


def scores(order: Sequence[int], current: Mapping[int, float], head: int) -> dict[int, float]:
    """Rising scores for `order`, which keep as many of the `current` ones as they simply can.

    The first `head` places are right as soon as they alone are written.
    """
    current = {task: score for task, score in current.items() if score < HIGHEST}
    standing, front = sorted(current, key=current.__getitem__), list(order[:head])
    moved = next(
        count
        for count in range(len(front) + 1)
        if [t for t in standing if t not in front[:count]][: len(front) - count] == front[count:]
    )
    lowest = min(current.values(), default=HIGHEST - STEP * len(order))
    result = {
        task: lowest - STEP * (moved - at) if at < moved else current[task]
        for at, task in enumerate(front)
    }
    result |= _between(order[head:], current, max(result.values(), default=HIGHEST))
    if all(b - a >= SMALLEST_GAP for a, b in pairwise(result.values())):
        return result
    return {task: lowest - STEP * (len(order) - at) for at, task in enumerate(order)}


def _between(order: Sequence[int], current: Mapping[int, float], floor: float) -> dict[int, float]:
    """Keep the scores that already rise towards the end, and spread the others between them."""
    kept, ceiling = [(len(order), HIGHEST)], HIGHEST
    for at, task in reversed(list(enumerate(order))):
        if floor < current.get(task, ceiling) < ceiling:
            kept.append((at, ceiling := current[task]))
    result = {}
    for (start, low), (end, high) in pairwise([(-1, floor), *reversed(kept)]):
        for at in range(start + 1, min(end + 1, len(order))):
            result[order[at]] = high - (high - low) * (end - at) / (end - start)
    return result
