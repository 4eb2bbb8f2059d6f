"""What the model does with attributes: cold start, removal, markets and types."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream.events.batch import NO_TIME, Events, Role, Sentences
from w2v_stream.events.changes import changes_of, removals_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.learning.cold import RADIUS, cold_sums
from w2v_stream.learning.model import Model
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.native.arrow import strings
from w2v_stream.retrieval.tokens import Kind


def model_with(items=(), **settings):
    model = Model(ModelSettings(**settings))
    model.update_items(changes_of(items, Mapping()))
    return model


def sentences(lists):
    return Sentences(strings([item for items in lists for item in items]), np.cumsum([0, *map(len, lists)]))


def events(rows):
    """`rows` are (session, user, item, role)."""
    sessions, users, items, roles = zip(*rows, strict=True)
    return Events(strings(items), strings(sessions), np.full(len(rows), NO_TIME), np.uint8(roles), strings(users))


def in_groups(count, groups="abcd", seed=0):
    rng = np.random.default_rng(seed)
    return [[f"{group}{n}" for n in rng.integers(10, size=5)] for group in rng.choice(list(groups), count)]


def mean_of(snapshot, items):
    total = sum(map(snapshot.vector, items))
    return total / np.linalg.norm(total)


def token_vector(snapshot, text, kind):
    (row,) = snapshot._held([text], kind)
    assert row >= 0
    return snapshot._signals.vectors["lanes"][row]


@given(st.integers(0, 999), st.sampled_from([0.0, 60.0, 89.7]), st.sampled_from([2.0, 179.9]))
def test_the_nearest_comparable_items_match_a_plain_search(seed, lat, lon):
    rng, matrix = np.random.default_rng(seed), np.eye(64, dtype=np.float32)
    lats, lons = lat + rng.uniform(-0.3, 0.3, 64), (lon + rng.uniform(-0.3, 0.3, 64) + 180) % 360 - 180
    kinds, cold, warm = rng.integers(3, size=64, dtype=np.int32), np.arange(20), np.arange(20, 64)
    sums = cold_sums(matrix, cold, warm, pa.table({"lat": lats, "lon": lons}), [kinds])

    lats, lons = np.radians(lats), np.radians(lons)
    for row in cold:
        haversine = (
            np.sin((lats - lats[row]) / 2) ** 2 + np.cos(lats) * np.cos(lats[row]) * np.sin((lons - lons[row]) / 2) ** 2
        )
        near = [other for other in np.argsort(haversine) if other in warm and haversine[other] < (RADIUS / 2) ** 2]
        alike = [other for other in near if kinds[other] == kinds[row]]
        assert set(np.flatnonzero(sums[row])) == set(alike[:3] or near[:3] or warm[kinds[warm] == kinds[row]])


def test_a_new_listing_is_the_mean_of_its_three_nearest_of_the_same_type_and_price_band():
    def listing(item, lat, kind="flat", price=100):
        return {"item_id": item, "lat": lat, "lon": 2.3, "type": kind, "price": price}

    others = [listing("b0", 48.8, kind="room"), listing("c0", 48.8, price=900), listing("d0", 50)]
    model = model_with([listing(f"a{n}", 48.81 + n / 100) for n in range(5)] + others)
    model.learn(sentences(in_groups(2000)))
    model.update_items(changes_of([listing("new", 48.8)], Mapping()))
    snapshot = model.snapshot()
    np.testing.assert_allclose(snapshot.vector("new"), mean_of(snapshot, ["a0", "a1", "a2"]), atol=1e-5)
    assert "new" in dict(snapshot.recommend(["a0"], 10))

    model.learn(sentences([["new", *items] for items in in_groups(100, "d")]))
    assert model.snapshot().similar("new", 1)[0][0].startswith("d")


def test_without_coordinates_items_that_share_attributes_stand_in_also_when_listed_before_any_event():
    def product(item, category, colour):
        return {"item_id": item, "category": category, "colour": colour, "title": "The same for all"}

    known = [product(f"{group}{n}", group, "red" if n < 5 else "blue") for group in "abcd" for n in range(10)]
    model = model_with([*known, product("same", "b", "red"), product("other colour", "c", "green")])
    model.learn(sentences(in_groups(3000)))
    snapshot = model.snapshot()
    assert snapshot.vector("same") @ mean_of(snapshot, [f"b{n}" for n in range(5)]) > 0.98
    assert snapshot.vector("other colour") @ mean_of(snapshot, [f"c{n}" for n in range(10)]) > 0.98
    assert "same" not in model.counts()


@pytest.mark.parametrize("settings", [{}, {"preset": "word2vec", "objective": "hierarchical"}])
def test_a_removed_item_stays_away_until_it_is_listed_again(settings):
    model = model_with(**settings)
    model.learn(sentences(in_groups(500)))
    model.update_items(removals_of(["a1", "never seen"], Mapping()))
    model = Model.from_arrays(model.settings, model.arrays())
    model.learn(sentences([["a1", "fresh", "never seen", "fresh too"]] * 9))
    assert not {"a1", "never seen"} & {*model.snapshot().ids, *model.counts()}
    assert model.counts()["fresh"] == 9

    model.update_items(changes_of([{"item_id": "a1"}], Mapping()))
    model.learn(sentences([["a1", "a2"]] * 7))
    assert model.counts()["a1"] == 7


def test_market_negatives_part_the_styles_of_one_small_market():
    def closeness(market_negatives):
        rng = np.random.default_rng(0)
        listed = [{"item_id": f"{group}{n}", "market": "here"} for group in "ab" for n in range(10)]
        model = model_with(listed, market_negatives=market_negatives)
        crossing = [[f"a{rng.integers(10)}", f"b{rng.integers(10)}"] for _ in range(150)]
        lists = in_groups(500, "ab") + crossing + rng.integers(20_000, size=(8000, 5)).astype(str).tolist()
        model.learn(sentences([lists[at] for at in rng.permutation(len(lists))]))
        snapshot = model.snapshot()
        return np.mean([snapshot.similarity(f"a{n}", f"b{n}") for n in range(10)])

    assert closeness(4) < closeness(0) - 0.15


def test_a_rejection_pushes_an_item_away_and_is_not_counted():
    model = model_with()
    model.learn(sentences(in_groups(1000)))
    before, counts = model.snapshot().similarity("a1", "a2"), model.counts()
    model.learn(events([(str(n), "", *event) for n in range(200) for event in (("a1", 0), ("a2", Role.REJECTION))]))
    assert model.snapshot().similarity("a1", "a2") < 0.7 * before
    assert model.counts()["a2"] == counts["a2"]


def test_a_query_lies_among_the_items_that_follow_it_and_is_never_served():
    rows = []
    for n, items in enumerate(in_groups(2000)):
        query = {"a": " Sea  VIEW", "b": "a1"}.get(items[0][0], "other")
        rows += [(str(n), "", query, Role.QUERY), *((str(n), "", item, Role.VIEW) for item in items)]
    model = model_with()
    model.learn(events(rows))
    snapshot = Model.from_arrays(model.settings, model.arrays()).snapshot()
    assert len(snapshot) == len(model.counts()) == model.stats().items == len(snapshot.recommend(["a2"], 99)) + 1 == 40
    for query, group in {"sea view": "a", "a1": "b"}.items():
        assert snapshot.ids[(snapshot.vectors @ token_vector(snapshot, query, Kind.QUERY)).argmax()][0] == group


@pytest.mark.parametrize("limits", [{}, {"max_items": 300}])
def test_types_learn_from_each_users_conversions_and_survive_a_restart(limits):
    def bookings(seed):
        rng = np.random.default_rng(seed)
        users = rng.integers(200, size=3000)
        booked = [(f"{seed}-{n}", f"u{user}", f"{'abcd'[user % 4]}{n % 10}", 1) for n, user in enumerate(users)]
        return events(booked + [(f"{seed}-", "", f"{seed}-{n}", Role.VIEW) for n in range(400)])

    listed = [{"item_id": f"{group}{n}", "price": 100 * at + n} for at, group in enumerate("abcd") for n in range(10)]
    model = model_with(listed, item_type=["price"], user_type=["tier"], buckets={"price": [100, 200, 300]}, **limits)
    model.update_users(changes_of([{"user_id": f"u{n}", "tier": n % 4} for n in range(200)], Mapping(), "user"))
    model.learn(bookings(0))
    restored = Model.from_arrays(model.settings, model.arrays())
    for each in (model, restored):
        each.learn(bookings(1))
    snapshot = restored.snapshot()
    assert snapshot._signals.vectors.tobytes() == model.snapshot()._signals.vectors.tobytes()

    names = ["price=..100", "price=100..200", "price=200..300", "price=300.."]
    item_types = np.array([token_vector(snapshot, name, Kind.ITEM_TYPE) for name in names])
    user_types = np.array([token_vector(snapshot, f"tier={n}", Kind.USER_TYPE) for n in range(4)])
    items = np.array([snapshot.vector(f"{group}3") for group in "abcd"])
    assert (
        (user_types @ item_types.T).argmax(axis=1).tolist()
        == (items @ item_types.T).argmax(axis=1).tolist()
        == [0, 1, 2, 3]
    )
    assert not set(names) & set(snapshot.ids)
