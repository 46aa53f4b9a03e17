import numpy as np
import pytest

from coldstart import Learner, select
from coldstart.errors import InputError, NotTrainedError
from coldstart.evaluation.metrics import calibration_error
from coldstart.geometry.scaling import _top
from coldstart.heads.conditions import Condition, applicable
from coldstart.heads.head import Head
from coldstart.heads.labels import NONE
from coldstart.heads.soup import RATES, fit_heads
from coldstart.insight.accuracy import audit_estimate, estimate
from coldstart.insight.neighbours import near_duplicates
from coldstart.insight.outlook import outlook
from coldstart.insight.second_looks import second_looks
from pictures import blobs

FEATURES, TRUTH = blobs()


def annotate(features, truth, budget, **settings):
    learner = Learner(features, **settings)
    while len(learner.labels) < budget:
        learner.teach({row: truth[row] for row in learner.queue(5)})
    return learner


def test_teach_correct_and_forget():
    learner = annotate(FEATURES, TRUTH, 15)
    assert np.mean(np.array(learner.predict(FEATURES)) == TRUTH) > 0.95
    before, row = learner.predict_proba(FEATURES), next(iter(learner.labels))
    assert before.sum(axis=1) == pytest.approx(1)
    assert learner.predict_proba() == pytest.approx(before, abs=1e-4)

    learner.teach({row: "a slip"})
    assert learner.classes == ["a slip", "class 0", "class 1", "class 2"]
    learner.teach({row: TRUTH[row]})
    assert np.array_equal(learner.predict_proba(FEATURES), before)
    learner.forget(learner.labels)
    assert learner.queue(10) == select(FEATURES, 10)
    with pytest.raises(NotTrainedError):
        learner.predict(FEATURES)


def test_the_result_depends_on_the_labels_and_not_on_their_history_or_the_features_scale():
    stepwise, at_once = annotate(FEATURES, TRUTH, 20), Learner(1000 * FEATURES.astype(float) + 5e3)
    at_once.teach(dict(reversed(stepwise.labels.items())))
    assert at_once.queue(10) == stepwise.queue(10)
    assert at_once.predict_proba() == pytest.approx(stepwise.predict_proba(), abs=1e-3)


@pytest.mark.parametrize("labels", [{-1: "a"}, {200: "a"}, {1.5: "a"}, {0: "a", 1: ""}, {1: None}])
def test_bad_labels_change_nothing(labels):
    learner = Learner(FEATURES)
    with pytest.raises(InputError):
        learner.teach(labels)
    assert not learner.labels


def test_features_of_another_width_are_refused():
    with pytest.raises(InputError, match="same encoder"):
        annotate(FEATURES, TRUTH, 5).predict(FEATURES[:, :3])


def test_the_soup_is_the_mean_of_its_members():
    every = np.ones((1, 30), bool)
    soup, *members = (
        fit_heads(FEATURES[:30], TRUTH[:30], every, member)[0].weights
        for member in ("soup", *RATES)
    )
    assert soup == pytest.approx(np.mean(members, axis=0), abs=1e-5)
    assert not np.allclose(members[0], members[1])


def test_heads_trained_together_equal_heads_trained_apart():
    truth = np.array(TRUTH[:30])
    subsets = np.stack([truth != truth[0], np.arange(30) % 4 > 0])
    for kept, head in zip(subsets, fit_heads(FEATURES[:30], TRUTH[:30], subsets), strict=True):
        (alone,) = fit_heads(FEATURES[:30][kept], truth[kept].tolist(), kept[None, kept])
        assert head.classes == alone.classes
        assert head.weights == pytest.approx(alone.weights, abs=1e-4)


def test_several_classes_on_one_image():
    sets = [{"class 0": ("a",), "class 1": ("a", "b"), "class 2": ("c",)}[name] for name in TRUTH]
    learner = annotate(FEATURES, sets, 30)
    assert (
        np.mean([guess == label for guess, label in zip(learner.predict(), sets, strict=True)])
        > 0.9
    )


def test_none_of_these_is_never_given_with_a_class():
    empty = np.zeros(3)
    head = Head((NONE, "a", "b"), np.eye(3), empty, empty, gives_sets=True, is_multi_label=True)
    chances = np.array([[0.9, 0.6, 0.1], [0.6, 0.9, 0.7], [0.3, 0.1, 0.2]])
    assert head.decide(chances) == [(NONE,), ("a", "b"), (NONE,)]


@pytest.mark.parametrize(
    ("finding", "asked"),
    [("abnormal", ["grade", "finding", "kind"]), ("normal", ["finding", "quality"])],
)
def test_a_question_applies_only_where_its_chain_of_conditions_holds(finding, asked):
    conditions = {
        "grade": [Condition((("kind", "blast"),))],
        "finding": [],
        "kind": [Condition((("finding", "abnormal"),))],
        "quality": [Condition((("kind", "blast"),), is_negated=True)],
    }
    answers = {"grade": "2", "finding": finding, "kind": ("blast", "other"), "quality": "good"}
    assert applicable(answers, conditions) == asked


def test_junk_does_not_eat_the_budget_and_a_rare_class_is_found():
    features, truth = blobs((900, 600, 400, 12), width=64)
    random = np.random.default_rng(1)
    outliers = 6 * random.normal(size=(60, 64))
    blanks = 3 + 0.01 * random.normal(size=(200, 64))
    copies = features[0] + 0.02 * random.normal(size=(200, 64))
    kinds = truth + ["outlier"] * 60 + ["blank"] * 200 + ["copy"] * 200
    learner, picked = Learner(np.vstack([features, outliers, blanks, copies])), []
    for _ in range(10):
        picked += learner.queue(5, pending=picked)
        learner.teach({row: truth[row] for row in picked if row < len(truth)})
    found = [kinds[row] for row in picked]
    assert "class 3" in found
    assert max(found.count("blank"), found.count("copy")) <= 1
    assert found.count("outlier") <= 5


def test_with_more_classes_than_labels_nearly_every_pick_is_new():
    features, truth = blobs([15] * 150, width=96)
    assert len(annotate(features, truth, 50).classes) >= 48


def test_a_large_pool_is_sampled_without_losing_a_tiny_distant_cluster(monkeypatch):
    monkeypatch.setattr("coldstart.geometry.space.CANDIDATES", 300)
    features, truth = blobs((5000, 3000, 12), spread=0.2)
    assert "class 2" in {truth[row] for row in select(features, 20)}
    assert len(set(select(features, 1000))) == 1000


def test_confidence_and_the_accuracy_estimate_match_the_truth():
    features, truth = blobs((900, 500, 300, 100), spread=2.0)
    learner = annotate(features, truth, 100)
    right = np.array(learner.predict()) == truth
    assert 0.6 < right.mean() < 0.92
    assert calibration_error(learner.predict_proba().max(axis=1), right) < 0.1
    now = estimate(learner)
    assert now.low - 0.02 < right.mean() < now.high + 0.02
    ahead = outlook(learner)
    assert ahead.curve[-1] == now
    assert 0 < ahead.gain < 0.1

    sample = np.random.default_rng(0).choice(len(truth), 300, replace=False).tolist()
    learner.teach({row: truth[row] for row in sample})
    audit = audit_estimate(learner, sample)
    assert audit.low < np.mean(np.array(learner.predict()) == truth) < audit.high


def test_a_slip_is_the_first_second_look():
    learner = Learner(FEATURES)
    learner.teach({row: TRUTH[row] for row in range(40)})
    slip = TRUTH.index("class 0")
    learner.teach({slip: "class 1"})
    assert second_looks(learner)[0] == (slip, "class 1", "class 0", True)
    learner.teach({slip: "the only one of its class"})
    assert not any(look.is_disputed for look in second_looks(learner) if look.row == slip)


def test_near_duplicates_are_grouped():
    features = np.vstack([FEATURES, FEATURES[[3, 3, 8]] + 0.02])
    groups = near_duplicates(Learner(features).space)
    assert [group.tolist() for group in groups] == [[3, 200, 201], [8, 202]]


@pytest.mark.parametrize("width", [17, 300, 1001])
def test_the_quick_neighbour_search_is_exact(width):
    values = np.random.default_rng(0).normal(size=(50, width))
    assert np.array_equal(_top(values, 17), np.argsort(-values, axis=1)[:, :17])
