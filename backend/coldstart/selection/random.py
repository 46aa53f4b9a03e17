"""The baseline: one seeded shuffle of the pool."""

from coldstart.arrays import Rows
from coldstart.selection.situation import Situation


def pick(situation: Situation, count: int) -> Rows:
    return situation.random().permutation(len(situation.free))[: len(situation.taken) + count]
