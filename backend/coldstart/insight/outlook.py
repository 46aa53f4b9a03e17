"""How many labels are enough?"""

from dataclasses import dataclass

import numpy as np

from coldstart.insight.accuracy import Estimate, estimate
from coldstart.learner import Learner

FEWEST_LABELS = 10
MORE = 50
CURVE_POINTS = 6
# Error falls as a power of the number of labels. The curve is too noisy to give that power
# alone, so it is averaged with a typical one.
TYPICAL_POWER = 0.15
WORTHWHILE_GAIN = 0.015
GOOD_ACCURACY = 0.9
SINGLETON_SHARE = 0.05


@dataclass(frozen=True)
class Outlook:
    curve: list[Estimate]
    """As the labels came in. The last is the present."""
    gain: float
    """The expected rise in accuracy from `MORE` labels."""
    advice: str


def outlook(learner: Learner) -> Outlook | None:
    rows = list(learner.labels)
    if len(rows) < FEWEST_LABELS or len(learner.classes) < 2:
        return None
    curve = []
    for count in np.unique(np.linspace(FEWEST_LABELS, len(rows), CURVE_POINTS).round().astype(int)):
        earlier = learner.copy()
        earlier.forget(rows[count:])
        if len(earlier.classes) > 1:
            curve.append(estimate(earlier))
    power, now = TYPICAL_POWER, curve[-1]
    if len(curve) > 2:
        sizes, errors = np.log([(one.labels, max(1 - one.accuracy, 0.005)) for one in curve]).T
        power = (power + float(np.clip(-np.polyfit(sizes, errors, 1)[0], 0, 1))) / 2
    gain = (1 - now.accuracy) * (1 - (now.labels / (now.labels + MORE)) ** power)
    singletons = float((learner.fit.soup.counts == 1).sum())
    return Outlook(curve, gain, _advice(now, gain, singletons / now.labels))


def _advice(now: Estimate, gain: float, singleton_share: float) -> str:
    points = round(100 * gain)
    rise = {0: "under 1 point", 1: "about 1 point"}.get(points, f"about {points} points")
    expected = f"{MORE} more labels should add {rise}."
    if singleton_share > SINGLETON_SHARE:
        return f"Keep labelling: new classes are still turning up. {expected}"
    if gain >= WORTHWHILE_GAIN or now.labels < MORE:
        return f"Keep labelling. {expected}"
    if now.accuracy >= GOOD_ACCURACY:
        return f"Enough for now. {expected}"
    return f"More labels will help only slowly, so review the pre-annotations instead. {expected}"
