from hypothesis import given
from hypothesis import strategies as st

from coldstart_ls.planning import ranks

orders = st.lists(st.integers(1, 40), unique=True)


@given(st.lists(orders, min_size=1, max_size=8))
def test_scores_always_spell_the_order(history):
    current = {}
    for order in history:
        current = ranks.scores(order, current)
        assert sorted(current, key=current.get) == order
        assert len(set(current.values())) == len(order)
        assert all(0 < score <= ranks.LAST_SCORE for score in current.values())


def test_a_new_front_leaves_the_rest_alone():
    standing = ranks.scores(range(100), {})
    order = ranks.merge([200, 7, 201, 202, 203, 204], list(standing)[1:], 99)
    changed = ranks.scores(order, standing).items() - standing.items()
    assert {task for task, _ in changed} == {200, 7, 201, 202, 203}
    assert len(order) == 99


def test_the_last_places_are_not_swapped():
    assert ranks.merge([8, 9], [1, 2, 3], 2) == [1, 2]
