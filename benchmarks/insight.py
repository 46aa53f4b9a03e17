"""The dashboard's estimates against the truth: python benchmarks/insight.py FEATURES.npz ...

Each file comes from `coldstart embed` on a folder with class subfolders.
"""

import sys
from collections import defaultdict

import numpy as np
from sklearn.metrics import average_precision_score

from coldstart import Pool
from coldstart.evaluation import truth
from coldstart.evaluation.simulation import Labelled, Trial
from coldstart.insight.outlook import MORE, outlook
from coldstart.insight.second_looks import second_looks
from coldstart.options import Options

BUDGETS = (50, 100, 200)
FLIPPED = 0.1
COLUMNS = "Mean error | Interval covers | Interval width | Gain expected | Gain seen | Flips first"


def measure(trial: Trial) -> dict[int, list[float]]:
    data, random = trial.data, np.random.default_rng(trial.options.seed)
    picks = trial.annotate("", [max(BUDGETS) + MORE])[0].picks
    names = np.array(data.classes)[data.truth[trial.test]]

    def accuracy(count: int) -> float:
        guesses = trial.taught(picks[:count]).predict(data.pool.features[trial.test])
        return float(np.mean(np.array(guesses) == names))

    found = {}
    for budget in BUDGETS:
        learner, true = trial.taught(picks[:budget]), accuracy(budget)
        if not (ahead := outlook(learner)):
            continue
        now, labels = ahead.curve[-1], learner.labels
        flips = random.choice(list(labels), round(FLIPPED * budget), replace=False).tolist()
        learner.teach(
            {r: random.choice([c for c in data.classes if c != labels[r]]) for r in flips}
        )
        is_flip = [look.row in flips for look in second_looks(learner)]
        found[budget] = [
            abs(now.accuracy - true),
            now.low <= true <= now.high,
            now.high - now.low,
            ahead.gain,
            accuracy(budget + MORE) - true,
            average_precision_score(is_flip, -np.arange(budget)) / FLIPPED,
        ]
    return found


if __name__ == "__main__":
    rows = defaultdict(list)
    for file in sys.argv[1:]:
        pool = Pool.load(file)
        labelled = Labelled.of(pool, truth.from_subfolders(pool.paths))
        for seed in range(10):
            for count, figures in measure(Trial(labelled, Options(seed=seed), 5)).items():
                for group in (file, f"{count} labels", "all"):
                    rows[group].append(figures)
    print(f"| | {COLUMNS} |")
    for group, values in sorted(rows.items()):
        print(f"| {group} | {' | '.join(f'{mean:.3f}' for mean in np.mean(values, axis=0))} |")
