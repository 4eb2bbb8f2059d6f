import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream.events.batch import NO_TIME, Events, Sentences
from w2v_stream.learning.sessions import Sessions
from w2v_stream.native.arrow import strings
from w2v_stream.retrieval.evidence import HISTORY

MINUTE = 60_000


def contexts(sessions, batch, rows, now=0, born=None):
    """Each event's window and history, as lists."""
    born, found = np.zeros(100, np.int64) if born is None else born, []
    while (done := len(found)) < len(rows):
        visits = sessions.visits(batch, done, min(len(rows), done + 7))
        part = np.array(rows[done : done + len(visits.slots)], np.int32)
        windows, histories, _ = sessions.advance(visits, part, np.arange(len(part)), born, now + done)
        found += [(w[w >= 0].tolist(), h[h >= 0].tolist()) for w, h in zip(windows, histories, strict=True)]
    return found


def windows_of(sessions, *events, **more):
    """`events` are (session, row, minute or None)."""
    names, rows, minutes = zip(*events, strict=True)
    times = np.array([NO_TIME if minute is None else minute * MINUTE for minute in minutes])
    return [window for window, _ in contexts(sessions, Events(strings(names), strings(names), times), rows, **more)]


def plain_window(row, history):
    return [row] if history[:1] == [row] else [earlier for earlier in dict.fromkeys(history) if earlier != row][:3]


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.integers(0, 5), st.sampled_from([0, 0, 1, 10, 31])),
        min_size=1,
        max_size=25,
    )
)
def test_interleaved_sessions_match_a_plain_version(steps):
    events, expected, histories, last, minute = [], [], {}, {}, 0
    for name, row, wait in steps:
        minute += wait
        history = histories[name][:HISTORY] if minute - last.get(name, -99) <= 30 else []
        events.append((name, row, minute))
        expected.append(plain_window(row, history))
        histories[name], last[name] = [row, *history], minute
    assert windows_of(Sessions(10, 30, 3), *events) == expected


@given(st.lists(st.lists(st.integers(0, 30), max_size=25)))
def test_closed_sessions_never_run_into_each_other(sentences):
    rows = [row for sentence in sentences for row in sentence]
    batch, sessions = Sentences(strings(["x"] * len(rows)), np.cumsum([0, *map(len, sentences)])), Sessions(10, 30, 3)
    histories = [sentence[:at][::-1][:HISTORY] for sentence in sentences for at in range(len(sentence))]
    expected = [(plain_window(row, history), history) for row, history in zip(rows, histories, strict=True)]
    assert contexts(sessions, batch, rows) == contexts(sessions, batch, rows, now=len(rows)) == expected
    assert sessions.count_open() == 0


def test_a_wrong_clock_in_one_session_does_not_close_another():
    events = ("a", 1, 100), ("b", 2, 10**8), ("c", 3, 0), ("a", 4, 101), ("a", 5, 99), ("a", 6, None)
    assert windows_of(Sessions(10, 30, 3), *events)[3:] == [[1], [4, 1], [5, 4, 1]]


def test_at_the_cap_the_session_idle_longest_is_closed():
    events = [(name, row, None) for row, name in enumerate("abacab")]
    assert windows_of(Sessions(2, 30, 3), *events) == [[], [], [0], [], [2, 0], []]


def test_a_row_that_went_to_another_item_leaves_the_session():
    sessions, born = Sessions(10, 30, 3), np.array([0, 1, 2, 3])
    windows_of(sessions, ("a", 0, 0), ("a", 1, 0), ("a", 2, 0), born=born)
    sessions.evicted_at = born[1] = 3
    assert windows_of(sessions, ("b", 1, 0), ("a", 3, 0), now=3, born=born) == [[], [2, 0]]


def test_idle_sessions_do_not_count_as_open():
    sessions = Sessions(1000, 30, 3)
    windows_of(sessions, *((f"s{n}", 0, 0 if n < 200 else 60) for n in range(350)))
    assert sessions.count_open() == 150


@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0, 100, 99, -200, 500, 68_000_000])), max_size=12))
def test_late_repeated_and_wrongly_timed_events_change_no_other_session(strays):
    """The strays have minutes of 1970, of now, of just before, of hours away and of 2099."""
    events = [("a", row, 100 + row) for row in range(4)]
    for place, minute in strays:
        events.insert(place, ("b", 9, minute))
    windows = windows_of(Sessions(10, 30, 3), *events)
    own = [window for (name, *_), window in zip(events, windows, strict=True) if name == "a"]
    assert own == [[], [0], [1, 0], [2, 1, 0]]
    assert all(window in ([], [9]) for window in windows if window not in own)


def test_partitions_whose_backlogs_are_hours_apart_keep_their_sessions():
    events = [event for row in range(3) for event in (("ahead", row, 600 + row), ("behind", 10 + row, row))]
    assert windows_of(Sessions(10, 30, 3), *events) == [[], [], [0], [10], [1, 0], [11, 10]]


def test_an_event_that_is_late_or_sent_twice_stays_in_its_session():
    events = ("a", 1, 100), ("a", 2, 120), ("a", 2, 120), ("a", 3, 101), ("a", 4, 145)
    assert windows_of(Sessions(10, 30, 3), *events) == [[], [1], [2], [2, 1], [3, 2, 1]]
