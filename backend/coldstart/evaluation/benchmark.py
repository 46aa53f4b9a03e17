"""Every run of a benchmark, over strategies, budgets and seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from coldstart.evaluation.simulation import Labelled, Result, Trial
from coldstart.evaluation.timeline import Timeline
from coldstart.heads.soup import RATES
from coldstart.options import Options
from coldstart.progress import Progress, Step

FULL_DATA = "full data"
KMEANS = ("closest", "furthest", "closest-furthest")
SWEEP = (10, 20, 50, 100)


@dataclass
class Benchmark:
    data: Labelled
    batch: int
    focus: int
    """The budget at which single figures are drawn: the one nearest the paper's 100."""
    strategies: list[Result] = field(default_factory=list)
    heads: list[Result] = field(default_factory=list)
    """The first strategy's picks, under the soup and under each of its members."""
    sweep: list[Result] = field(default_factory=list)
    """k-means strategies as `name k`."""
    bound: list[Result] = field(default_factory=list)
    timeline: Timeline | None = None
    live: list[Result] = field(default_factory=list)
    """Someone who starts at once under the timeline, and someone who waits for its end."""


def run_benchmark(
    data: Labelled,
    options: Options,
    strategies: Sequence[str],
    budgets: Sequence[int],
    seeds: int,
    batch: int,
    progress: Progress,
    timeline: Timeline | None = None,
) -> Benchmark:
    found = Benchmark(data, batch, min(budgets, key=lambda budget: abs(budget - 100)))
    found.timeline = timeline
    for turn in range(seeds):
        trial = Trial(data, options.model_copy(update={"seed": options.seed + turn}), batch)
        for index, name in enumerate(strategies):
            progress(Step("simulating", turn * len(strategies) + index, seeds * len(strategies)))
            runs = trial.annotate(name, budgets, strategy=name)
            found.strategies += runs
            if index == 0:
                heads = ("soup", *RATES)
                found.heads += [
                    trial.retrain(h, r.picks, r.budget, head=h) for h in heads for r in runs
                ]
            for k in SWEEP if name in KMEANS else ():
                found.sweep += trial.annotate(
                    f"{name} {k}", [found.focus], strategy=name, clusters=k
                )
        if timeline:
            pace = f"starts at once, {timeline.label_seconds:g} s a label"
            found.live.append(trial.annotate_at_once(pace, found.focus, timeline))
            found.live += trial.annotate("waits for the features", [found.focus])
        found.bound.append(trial.retrain(FULL_DATA, trial.pool, len(trial.pool)))
    return found
