"""A base and its deltas add up to the learner's own snapshot."""

from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2v_stream import Snapshot
from w2v_stream.events.changes import changes_of, removals_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.simulator import Marketplace
from w2v_stream.events.tables import batches_of
from w2v_stream.learning import journal
from w2v_stream.learning.deltas import SeriesEndedError
from w2v_stream.learning.drift import THRESHOLD
from w2v_stream.learning.model import Model
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.transitions import Transitions
from w2v_stream.live.snapshot import LiveSnapshot
from w2v_stream.retrieval import hottest

IDS = [f"é{n}" for n in range(40)]
ITEM = st.sampled_from(IDS)
EVENT = st.fixed_dictionaries(
    {
        "session_id": st.sampled_from("abc"),
        "user_id": st.sampled_from("uv"),
        "item_id": ITEM,
        "event": st.sampled_from(["view", "view", "view", "purchase", "reject", "search"]),
    }
)
CHANGE = st.fixed_dictionaries(
    {"item_id": ITEM},
    optional={"market": st.sampled_from(["Rome", "Oslo"]), "price": st.integers(1, 9), "hidden": st.booleans()},
)
STEP = st.one_of(
    st.tuples(st.just("learn"), st.lists(EVENT, min_size=5, max_size=60)),
    st.tuples(st.just("update"), st.lists(CHANGE, min_size=1, max_size=10)),
    st.tuples(st.just("remove"), st.lists(ITEM, min_size=1, max_size=8)),
    st.tuples(st.just("follow"), st.none()),
)
SETTINGS = st.fixed_dictionaries(
    {
        "max_items": st.sampled_from([41, 1000]),
        "min_count": st.integers(1, 3),
        "ordered": st.booleans(),
        "item_type": st.sampled_from([(), ("market",)]),
    }
)


class Pair:
    """A model, and a live snapshot that follows it."""

    def __init__(self, **settings):
        self.model, self.bases = Model(ModelSettings(**settings)), 0
        self.begin()

    def begin(self):
        self.series, self.bases = self.model.series(), self.bases + 1
        self.series.prime()
        self.series.delta()
        self.live = self.late()

    def late(self):
        return LiveSnapshot({name: array.copy() for name, array in self.series.base().items()})

    def learn(self, events):
        for batch in batches_of(events, Mapping()):
            self.model.learn(batch)

    def update(self, changes):
        self.model.update_items(changes_of(changes, Mapping()))

    def remove(self, ids):
        self.model.update_items(removals_of(ids, Mapping()))

    def follow(self, _=None):
        try:
            while delta := self.series.delta():
                self.live.apply(delta, nullcontext())
        except SeriesEndedError:
            self.begin()
            self.follow()


def comparable(snapshot):
    arrays, links = snapshot.arrays(), Transitions()
    links.restore(arrays)
    return arrays | links.arrays() | {"withheld": np.sort(arrays.get("withheld", []))}


def check(pair, ids, wheres):
    live, own = comparable(pair.live), comparable(pair.model.snapshot())
    np.testing.assert_array_equal(live["vectors"], pair.late().arrays()["vectors"])
    assert np.linalg.norm(live["vectors"] - own["vectors"], axis=1).max(initial=0) < THRESHOLD + 0.001
    assert live.keys() == own.keys()
    for name in own.keys() - {"vectors"}:
        np.testing.assert_array_equal(live[name], own[name], name)

    # Its look-up tables answer as new ones do.
    live, fresh = pair.live, Snapshot.from_arrays(own | {"vectors": live["vectors"]})
    assert (live.ids, live.attributes(ids)) == (fresh.ids, fresh.attributes(ids))
    assert [item in live for item in ids] == [item in fresh for item in ids]
    np.testing.assert_equal(*(side.features(ids, {"seen": ids[:5]}) for side in (live, fresh)))
    names = {name for found in fresh.attributes(fresh.ids) for name in found}
    for where in (where for where in [None, *wheres] if set(where or ()) <= names):
        for k in (3, 50):
            assert [share for _, share in live.trending(k, where=where)] == [
                share for _, share in fresh.trending(k, where=where)
            ]
        assert live.rank(ids, ids[:3], where=where) == fresh.rank(ids, ids[:3], where=where)
        assert live.recommend(fresh.ids[:2], where=where) == fresh.recommend(fresh.ids[:2], where=where)
        assert live.search(ids[0], where=where) == fresh.search(ids[0], where=where)
        for item in fresh.ids[:2]:
            assert live.similar(item, 50, where=where) == fresh.similar(item, 50, where=where)


@settings(max_examples=80)
@given(SETTINGS, st.lists(STEP, min_size=5, max_size=14))
def test_any_history_adds_up(chosen, steps):
    pair = Pair(**chosen)
    if chosen["min_count"] > 1:  # a new attribute would begin a new series, and leave less for deltas to do
        pair.update([{"item_id": IDS[0], "market": "Rome", "price": 1, "hidden": False}])
        pair.follow()
    for action, argument in [*steps, ("follow", None)]:
        getattr(pair, action)(argument)
        if action == "follow":
            check(pair, [*IDS, "unknown"], [{"market": "Rome"}, {"market": "Oslo", "price": [1, 2, 3, 4]}])


@pytest.mark.parametrize("workers", [1, 2])
def test_a_marketplace_with_evictions_and_changing_prices_adds_up(workers, monkeypatch):
    monkeypatch.setattr(hottest, "_HOT", 16)
    market, pair = Marketplace(listings=3000), Pair(max_items=1500, workers=workers)
    listings = market.listings.select(["item_id", "market", "price"]).slice(0, 1200)
    ids, wheres = listings["item_id"].to_pylist()[::20], [{"market": market.markets[0]}, {"price": {"max": 100}}]
    pair.update(listings)
    for step in range(8):
        pair.learn(market.events(15_000))
        pair.update(listings.slice(step * 100, 200).set_column(2, "price", pa.array([50.0 + 10 * step] * 200)))
        pair.remove([ids[step]])
        pair.learn(market.events(1000))
        pair.follow()
        check(pair, ids, wheres)
    assert pair.model.stats().evicted_items > 1000
    assert ids[1] not in pair.live
    assert pair.bases == 2  # the second for the catalogue's columns


def test_an_items_own_event_shows_in_the_next_delta():
    market, pair = Marketplace(listings=5000), Pair()
    pair.learn(market.events(100_000))
    pair.follow()
    item, other = (pair.live.ids[at] for at in np.argsort(pair.live.counts)[[2000, 2001]])
    before = pair.live.vector(item)
    pair.learn([[other, item]])
    delta = pair.series.delta()
    pair.live.apply(delta, nullcontext())
    assert not np.array_equal(pair.live.vector(item), before)
    assert sum(array.nbytes for array in delta.values()) < 10_000


def test_notes_that_nobody_takes_are_bounded(monkeypatch):
    monkeypatch.setattr(journal, "MOST_BYTES", 10_000)
    pair = Pair()
    pair.learn(Marketplace(listings=100).events(1000))
    with pytest.raises(SeriesEndedError):
        pair.series.delta()


def test_the_index_follows_deltas_with_new_and_removed_items(monkeypatch):
    monkeypatch.setattr("w2v_stream.retrieval.index.EXACT_UP_TO", 10_000)
    pair, market = Pair(dim=32), Marketplace(listings=15_000, openings=20)
    pair.learn(market.events(300_000))
    pair.follow()
    live = pair.live
    assert live.wait_for_index(60)
    for _ in range(4):
        gone = [item for item, _ in live.trending(300)]
        pair.remove(gone)
        pair.learn(market.events(20_000))
        pair.follow()
        ids = live.ids[::40]
        found, truth = live.similar_batch(ids), live.similar_batch(ids, exact=True)
        assert np.mean([len(dict(a).keys() & dict(b)) / 10 for a, b in zip(found, truth, strict=True)]) >= 0.95
        assert not {item for results in found for item, _ in results} & set(gone)
    assert pair.live is live
    assert live.wait_for_index(60)
    assert live._index.is_used
