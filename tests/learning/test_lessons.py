from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream.events.batch import NO_TIME, Events, Role
from w2v_stream.learning.lessons import Planner
from w2v_stream.learning.sessions import Sessions
from w2v_stream.native.arrow import strings

VIEW, CONVERSION, REJECTION = Role.VIEW, Role.CONVERSION, Role.REJECTION


def lessons_of(events, weight=5, is_global=True, window=2, born=None, ordered=True, step=5):
    """`events` are (session, row, role), and lessons are (row, window, weight)."""
    sessions, planner, found = Sessions(100, 30, window, ordered), Planner(weight, is_global), []
    born = np.zeros(2000, np.int64) if born is None else born
    for now in range(0, len(events), step):
        names, rows, roles = zip(*events[now : now + step], strict=True)
        batch = Events(strings(names), strings(names), np.full(len(rows), NO_TIME), np.uint8(roles))
        visits, rows = sessions.visits(batch, 0, len(rows)), np.int32(rows)
        contexts = sessions.advance(visits, rows, np.zeros(0, np.int64), born, now)
        lessons = planner.lessons(rows, visits.roles, contexts, born, now)
        found += [(row, tuple(w[w >= 0].tolist()), weight) for row, w, weight in zip(*lessons, strict=True)]
    return found


def views(*rows, session="s"):
    return [(session, row, VIEW) for row in rows]


def test_a_conversion_meets_every_view_and_its_session_weighs_five_times():
    plain = [(2, (1,), 1), (3, (2, 1), 1), (9, (8,), 1)]
    replayed, paired = [(2, (1,), 4), (3, (2, 1), 4)], [(7, (1,), 1), (7, (2,), 1), (7, (3,), 1)]
    events = [*views(1, 2), *views(8, 9, session="other"), *views(3), ("s", 7, CONVERSION)]
    assert Counter(lessons_of(events)) == Counter([*plain, *replayed, *paired, (7, (3, 2), 5)])
    assert Counter(lessons_of(events, is_global=False)) == Counter([*plain, *replayed, (7, (3, 2), 5)])
    assert Counter(lessons_of(events, weight=1, is_global=False)) == Counter([*plain, (7, (3, 2), 1)])


def test_the_global_context_reaches_through_a_long_session_and_on_to_later_views():
    found = lessons_of([*views(*range(1000)), ("s", 1500, CONVERSION), *views(1001)])
    assert {window[0] for row, window, _ in found if row == 1500} == {*range(1000), 1001}


def test_a_basket_of_purchases_gets_neither():
    basket = [("s", row, CONVERSION) for row in range(50)]
    assert lessons_of(basket) == lessons_of(views(*range(50)))


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 99), st.sampled_from(Role)), max_size=300))
def test_the_lessons_per_event_are_bounded_and_do_not_depend_on_batches(events):
    found = lessons_of(events)
    assert found == lessons_of(events, step=300)
    assert len(found) <= 4 * len(events) + 17 * sum(role == CONVERSION for *_, role in events)
    assert all(row not in window and window for row, window, _ in found)


def test_many_conversions_after_many_views_cost_no_more_than_their_sum():
    found = lessons_of([*views(*range(500)), *(("s", 500 + n, CONVERSION) for n in range(500))])
    assert len(found) < 3000
    assert (501, (499,), 1) in found


def test_a_rejected_item_is_pushed_from_the_others_and_does_not_join_the_session():
    found = lessons_of([*views(1, 2), ("s", 2, REJECTION), ("s", 5, REJECTION), *views(3)])
    assert found == [(2, (1,), 1), (2, (1,), -1), (5, (2, 1), -1), (3, (2, 1), 1)]


def test_a_view_whose_row_went_to_another_item_is_not_paired():
    born = np.array([0, 3, 0, 0, 0, 0])
    found = lessons_of([*views(0, 1, 2, 3, 4), ("s", 5, CONVERSION)], born=born)
    assert {window for row, window, _ in found if row == 5} == {(4, 3), (4,), (3,), (2,), (0,)}


def test_in_a_basket_any_earlier_item_is_as_likely_a_partner_as_the_last():
    baskets = [event for n in range(100) for event in views(*range(60), session=str(n))]
    partners = [
        other for row, window, _ in lessons_of(baskets, ordered=False, step=6000) if row >= 50 for other in window
    ]
    np.testing.assert_allclose(np.histogram(partners, range(0, 51, 10))[0] / len(partners), 10 / 54.5, atol=0.04)
