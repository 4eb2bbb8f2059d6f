"""One session, however long, adds only so much."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream import Item2Vec
from w2v_stream.events.batch import NO_TIME, Events, Role
from w2v_stream.events.simulator import Marketplace
from w2v_stream.learning.restraint import EXCESS, FREE_EVENTS, LONG_SESSION, MOST_REPEATS, STRAY
from w2v_stream.learning.sessions import Sessions
from w2v_stream.native.arrow import strings

BOT_EVENTS = 1_000_000


def taken(events):
    """How each of (session, row, role) is taken."""
    names, rows, roles = zip(*events, strict=True)
    batch = Events(strings(names), strings(names), np.full(len(rows), NO_TIME), np.array(roles, np.uint8))
    sessions, none = Sessions(10, 30, 3), np.zeros(0, np.int64)
    visits = sessions.visits(batch, 0, len(rows))
    sessions.advance(visits, np.array(rows, np.int32), none, none, 0)
    return visits.roles.tolist()


def plainly_taken(events):
    lengths, repeats = Counter(), Counter()
    for name, row, role in events:
        pair = name, None if role == Role.REJECTION else row
        repeats[pair] += lengths[name] >= FREE_EVENTS
        if repeats[pair] > MOST_REPEATS:
            yield EXCESS
        else:
            yield STRAY if lengths[name] >= LONG_SESSION and role <= Role.CONVERSION else role
            lengths[name] += 1


@given(st.integers(0, 1000), st.sampled_from([2, 30, 1000]))
def test_it_matches_a_plain_version(seed, items):
    rng = np.random.default_rng(seed)
    columns = rng.choice(["a", "b"], 3000), rng.integers(items, size=3000), rng.choice(4, 3000, p=[0.85, *[0.05] * 3])
    events = list(zip(*(column.tolist() for column in columns), strict=True))
    assert taken(events) == list(plainly_taken(events))


@pytest.fixture(scope="module")
def people():
    events = Marketplace(listings=2000).events(150_000)
    return events, Item2Vec().learn(events).snapshot()


def between(first, second):
    return np.stack(np.broadcast_arrays(first, second), axis=1).ravel()


BOTS = {
    "repeats one item": lambda ids, rng: np.full(BOT_EVENTS, "spam"),
    "pairs it with a favourite": lambda ids, rng: between("spam", ids[:1].repeat(BOT_EVENTS // 2)),
    "pairs it with everything": lambda ids, rng: between("spam", rng.choice(ids, BOT_EVENTS // 2)),
    "crawls at random": lambda ids, rng: rng.choice(ids, BOT_EVENTS),
    "makes up ids": lambda ids, rng: np.arange(BOT_EVENTS),
}


@pytest.mark.parametrize("bot", BOTS)
def test_a_bot_takes_over_neither_neighbours_nor_counts_nor_trending(people, bot):
    events, before = people
    ids, rng = np.array(before.ids)[np.argsort(-before.counts)], np.random.default_rng(0)
    sent = pa.table({"session_id": pa.repeat("bot", BOT_EVENTS), "item_id": BOTS[bot](ids, rng)})
    after = Item2Vec().learn(events).learn(sent).snapshot()

    def kept(ask):
        return np.mean([len(dict(ask(before, item)).keys() & dict(ask(after, item)).keys()) for item in ids[::10]]) / 10

    assert kept(lambda snapshot, item: snapshot.similar(item, 10)) > 0.85
    assert kept(lambda snapshot, item: snapshot.recommend([item], 10)) > 0.8
    assert sum("spam" in dict(after.recommend([item], 10)) for item in ids[:200]) <= 4
    assert dict(after.trending(20)).keys() <= set(ids[:200])
    added = Counter(dict(zip(after.ids, after.counts, strict=True)))
    added.subtract(dict(zip(before.ids, before.counts, strict=True)))
    assert max(added.values()) <= FREE_EVENTS + MOST_REPEATS


def test_the_end_of_a_long_session_is_learnt():
    rng = np.random.default_rng(0)
    session = [f"{group}/{item}" for group in range(600) for item in rng.integers(10, size=60)]
    snapshot = Item2Vec().learn([session]).snapshot()
    last = [item for item in snapshot.ids if int(item.partition("/")[0]) >= 590]
    assert np.mean([snapshot.similar(item, 1)[0][0].startswith(item[:4]) for item in last]) > 0.85
    assert np.mean([snapshot.recommend([item], 1)[0][0].startswith(item[:4]) for item in last]) > 0.85


def test_a_restart_gives_a_bot_no_new_share(tmp_path):
    sent = [{"session_id": "bot", "item_id": "spam"}] * 100
    Item2Vec().learn(sent).save(tmp_path / "model")
    assert Item2Vec.load(tmp_path / "model").learn(sent).snapshot().counts.tolist() == [FREE_EVENTS + MOST_REPEATS]
