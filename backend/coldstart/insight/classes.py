"""What the labels so far say about classes that have not been seen."""

from collections.abc import Mapping


def chance_of_new_class(counts: Mapping[str, int], known_classes: int) -> float:
    """Good and Turing's estimate: the share of labels whose class was seen once.

    One is added to both counts, so that it is never 0 while a listed class is missing.
    """
    if len(counts) >= known_classes:
        return 0.0
    return (sum(count == 1 for count in counts.values()) + 1) / (sum(counts.values()) + 1)
