from collections import defaultdict

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream.learning.transitions import MOST_MASS, Transitions
from w2v_stream.retrieval.signals import BUCKET_SIZE, MOST_BUCKETS, ONCE


def counted(events, items, transitions=None):
    """`events` are lists of an item and up to three before it."""
    padded = np.array([[*event, -1, -1, -1][:4] for event in events], np.int32).reshape(-1, 4)
    transitions = transitions or Transitions()
    transitions.grow(items)
    transitions.count(padded[:, 0].copy(), padded[:, 1:].copy())
    return transitions


def links_of(transitions):
    directory, buckets = transitions.packed()
    return {
        (row, int(bucket["rows"][at])): [bucket[kind][at] / ONCE for kind in ("next", "after", "before")]
        for row, (first, size, _) in enumerate(directory)
        for bucket in buckets[first : first + size]
        for at in np.flatnonzero(bucket["rows"] >= 0)
    }


def events_among(items, window):
    return st.lists(st.lists(st.integers(0, items - 1), min_size=1, max_size=1 + window, unique=True), max_size=200)


@given(events_among(BUCKET_SIZE, 3) | events_among(40, 1))
def test_counts_are_exact_while_there_is_room_or_no_link_is_weak(events):
    expected = defaultdict(lambda: np.zeros(3))
    for row, *window in events:
        for back, earlier in enumerate(window):
            expected[earlier, row] += back == 0, 1 / (1 + back), 0
            expected[row, earlier] += 0, 0, 1 / (1 + back)
    found = links_of(counted(events, 40))
    assert found.keys() == expected.keys()
    np.testing.assert_allclose([found[pair] for pair in expected], list(expected.values()), rtol=1e-5)


def test_a_full_item_stays_bounded_and_keeps_its_strong_links():
    events = [[1, 0]] * 5 + [[other, 0] for other in range(2, 5000)]
    found = {other: weights for (row, other), weights in links_of(counted(events, 5000)).items() if row == 0}
    assert len(found) == BUCKET_SIZE * MOST_BUCKETS
    assert found[1] == [5, 5, 0]


def test_weak_links_take_each_others_places():
    events = [[1, 0]] + [[other, 2, 0] for other in range(3, 100)]
    found = {other: weights for (row, other), weights in links_of(counted(events, 100)).items() if row == 0}
    assert len(found) == BUCKET_SIZE
    assert (found[1], found[99]) == ([1, 1, 0], [0, 0.5, 0])


def test_links_fade_with_their_own_items_events_only():
    turn = int(4 * MOST_MASS)
    found = links_of(counted([[4, 3]] + [[0, 1]] * turn + [[0, 2]] * turn, 5))
    assert found[0, 2][2] > 20 * found[0, 1][2]
    assert found[3, 4] == [1, 1, 0]


def test_a_forgotten_item_leaves_no_link():
    transitions = counted([[0, 1, 2], [1, 0]], 3)
    transitions.forget(np.array([1], np.int32))
    assert links_of(counted([[1]], 3, transitions)).keys() == {(0, 2), (2, 0)}
