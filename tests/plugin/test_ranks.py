from datetime import datetime

from hypothesis import given
from hypothesis import strategies as st

from coldstart_ls.planning import ranks
from coldstart_ls.reading.mirror import Task
from coldstart_ls.reading.rows import Row
from coldstart_ls.writing.queue import Queue, write_queue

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


@given(st.permutations(range(1, 13)), st.integers(0, 4), st.sampled_from([20, 21]))
def test_a_crash_at_any_write_leaves_no_more_to_label_than_before(shuffled, served, stop):
    """Annotators took the first `served` tasks after the queue was read."""
    standing = ranks.scores(range(1, 7), {})
    tasks = {task: Task(task, "", "", int(task != 20), False) for task in [*shuffled, 20, 21]}
    for task, score in (standing | {20: ranks.STOP_SCORE}).items():
        tasks[task].rows = [Row(task, "title", score, [], True, datetime.min)]
    reachable, sizes = set(standing), []

    class Writer:
        def lock(self, task):
            task.overlap = 0

        def rank(self, task, *_):
            reachable.update([task.id] if task.overlap else [])
            sizes.append(len(reachable))

        def put(self, task, *_):
            assert task.id > served
            reachable.discard(task.id)
            sizes.append(len(reachable))

    queue = Queue(shuffled[:6], stop, "title")
    write_queue(queue, tasks, Writer(), lambda _: {}, 0, lambda task: task <= served)
    assert set(sizes) <= {5, 6}
    assert len(reachable) == 6
    assert served or reachable == set(queue.order)
