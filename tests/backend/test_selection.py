"""One contract for every strategy, and what sets each apart."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldstart import Learner, furthest_points, select
from coldstart.errors import InputError
from coldstart.options import STRATEGY_NAMES
from coldstart.selection import STRATEGIES
from coldstart.selection.pt4al import rank_sum
from pictures import blobs

FEATURES, TRUTH = blobs((40, 20, 10))
POOLS = {
    "plain": FEATURES,
    "duplicates": np.repeat(FEATURES[:7], 10, axis=0),
    "identical": np.ones((70, 4)),
    "one column": FEATURES[:, :1],
    "three rows": FEATURES[:3],
    "one row": FEATURES[:1],
}


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("pool", POOLS)
def test_the_contract(strategy, pool):
    features = POOLS[pool]
    rows = range(len(features))
    losses = np.random.default_rng(0).random((len(features), 2))
    blanks = [Learner(features, strategy=strategy, losses=losses, budget=12) for _ in "ab"]
    for labels in ({}, dict.fromkeys(rows[:2], "only"), {row: TRUTH[row] for row in rows[:9]}):
        first, second = (blank.copy() for blank in blanks)
        first.teach(labels)
        second.teach(labels)
        pending = list(rows[-1:])
        free = set(rows) - set(labels) - set(pending)
        for count in (0, 1, 10, 500):
            picks = first.queue(count, pending=pending)
            assert len(picks) == len(set(picks)) == min(count, len(free))
            assert set(picks) <= free
            assert picks == second.queue(count, pending=pending)


def slow_furthest_points(points, count, start):
    picks, nearest = [start], np.full(len(points), np.inf)
    while len(picks) < min(count, len(points)):
        nearest = np.minimum(nearest, ((points - points[picks[-1]]) ** 2).sum(axis=1))
        nearest[picks] = -1
        picks.append(int(nearest.argmax()))
    return picks


@given(
    st.integers(1, 900),
    st.integers(1, 40),
    st.integers(1, 80),
    st.sampled_from([0, 1e6]),
    st.booleans(),
    st.integers(0, 99),
)
def test_furthest_points_is_exact(rows, width, count, offset, on_grid, seed):
    points = np.random.default_rng(seed).normal(size=(rows, width))
    points = (points.round() if on_grid else points) + offset
    start = seed % rows
    assert furthest_points(points, count, start).tolist() == slow_furthest_points(
        points, count, start
    )


@pytest.mark.parametrize("array", [[1, 2], [[np.nan], [1]], np.empty((0, 3)), [["a"]]])
def test_bad_arrays_are_refused(array):
    with pytest.raises(InputError):
        furthest_points(array, 1)
    with pytest.raises(InputError):
        select(array, 1)


def test_fps_is_exact_in_the_scaled_space_and_starts_by_the_seed():
    picks = select(FEATURES, 20, strategy="fps")
    assert picks == slow_furthest_points(Learner(FEATURES).space.points, 20, picks[0])
    assert picks != select(FEATURES, 20, strategy="fps", seed=1)


def test_the_paper_preset_samples_z_scores():
    picks = select(FEATURES * np.arange(1, 25), 15, preset="paper")
    scores = (FEATURES - FEATURES.mean(axis=0)) / FEATURES.std(axis=0)
    assert picks == slow_furthest_points(scores, 15, picks[0])


def test_kmeans_takes_centres_or_edges():
    features, truth = blobs((30, 30, 30), spread=0.1)
    points, truth = Learner(features).space.points, np.array(truth)
    centres = np.array([points[truth == name].mean(axis=0) for name in truth])
    reach = np.linalg.norm(points - centres, axis=1)
    lines = [sorted(np.flatnonzero(truth == name), key=reach.__getitem__) for name in set(truth)]
    middles, edges = {line[0] for line in lines}, {line[-1] for line in lines}
    assert set(select(features, 3, strategy="closest")) == middles
    assert set(select(features, 3, strategy="furthest")) == edges
    assert set(select(features, 6, strategy="closest-furthest")) == middles | edges


@pytest.mark.parametrize("strategy", ["typiclust", "uncertainty-herding", "cold-paws"])
def test_covering_strategies_visit_each_cluster(strategy):
    features, truth = blobs((30, 30, 30), spread=0.2)
    assert len({truth[row] for row in select(features, 3, strategy=strategy)}) == 3


def test_pt4al_sums_ranks_and_not_losses():
    assert rank_sum(np.array([[100, 0.1], [2, 0.9], [3, 0.5], [1, 0.2]])).tolist() == [1, 2, 0, 3]


@pytest.mark.parametrize("rule", ["confidence", "entropy", "balanced"])
@pytest.mark.parametrize(
    ("order", "first", "second"),
    [
        ("high-first", [69, 62, 55, 48, 41], range(35)),
        ("low-first", [0, 7, 14, 21, 28], range(35, 70)),
    ],
)
def test_pt4al_takes_one_batch_a_cycle(rule, order, first, second):
    losses = np.arange(70.0)[:, None]
    learner = Learner(
        FEATURES,
        strategy="pt4al",
        losses=losses,
        budget=10,
        cycle=5,
        loss_order=order,
        batch_pick=rule,
    )
    assert learner.queue(5) == first
    learner.teach({row: f"class {at % 2}" for at, row in enumerate(first)})
    picks = learner.queue(5)
    assert set(picks) <= set(second)
    sureness = learner.predict_proba(FEATURES).max(axis=1)
    if rule == "balanced":
        assert learner.predict(FEATURES[picks[:4]]) == ["class 1", "class 0"] * 2
    else:
        assert picks == sorted(second, key=sureness.__getitem__)[:5]


def test_the_settings_know_every_strategy():
    assert tuple(STRATEGIES) == STRATEGY_NAMES
