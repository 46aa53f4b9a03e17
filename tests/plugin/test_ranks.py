from hypothesis import given
from hypothesis import strategies as st

from coldstart_ls.planning import ranks

orders = st.lists(st.integers(1, 40), unique=True)


@given(st.lists(orders, min_size=1, max_size=8))
def test_scores_spell_the_order_and_its_head_is_right_before_the_rest_is_written(history):
    current = {}
    for order in history:
        before, current = current, ranks.scores(order, current, head=3)
        assert sorted(current, key=current.get) == order
        assert len(set(current.values())) == len(order)
        assert all(score < -1 for score in current.values())
        meanwhile = before | {task: current[task] for task in order[:3]}
        assert sorted(meanwhile, key=meanwhile.get)[: len(order[:3])] == order[:3]


def test_a_new_front_leaves_the_rest_alone():
    standing = ranks.scores(range(100), {}, 10)
    order = [200, 57, *(task for task in range(99) if task != 57)]
    changed = ranks.scores(order, standing, 10).items() - standing.items()
    assert {task for task, _ in changed} == {200, 57}


def test_a_queue_that_only_grows_at_its_end_keeps_its_scores_apart():
    current = {}
    for first in range(300):
        order = range(first, first + 20)
        current = ranks.scores(order, current, 10)
        assert sorted(set(current.values())) == [current[task] for task in order]
