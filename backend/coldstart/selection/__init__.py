"""The strategies, by the names that settings use.

A strategy returns up to `count` rows, best first. The learner drops rows that are not free and
fills any shortfall in furthest-point order.
"""

from collections.abc import Callable
from dataclasses import dataclass

from coldstart.arrays import Rows
from coldstart.selection import cold_paws, fps, herding, kmeans, pt4al, random, typiclust
from coldstart.selection.situation import Situation


@dataclass(frozen=True)
class Strategy:
    pick: Callable[[Situation, int], Rows]
    plans_for_budget: bool = False
    """Its first 50 picks under a budget of 100 are not its picks under a budget of 50."""


STRATEGIES = {
    "adaptive-fps": Strategy(fps.adaptive),
    "fps": Strategy(fps.plain),
    "random": Strategy(random.pick),
    "closest": Strategy(kmeans.closest, plans_for_budget=True),
    "furthest": Strategy(kmeans.furthest, plans_for_budget=True),
    "closest-furthest": Strategy(kmeans.closest_furthest, plans_for_budget=True),
    "cold-paws": Strategy(cold_paws.pick, plans_for_budget=True),
    "typiclust": Strategy(typiclust.pick),
    "uncertainty-herding": Strategy(herding.pick),
    "pt4al": Strategy(pt4al.pick, plans_for_budget=True),
}
