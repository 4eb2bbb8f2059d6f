import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream import Item2Vec, Snapshot
from w2v_stream.errors import InputError
from w2v_stream.events.simulator import Marketplace
from w2v_stream.retrieval.conditions import where_of

MARKET = Marketplace(listings=1000, markets=3, openings=0)
LISTINGS = [row | {"hidden": n % 7 == 0} for n, row in enumerate(MARKET.listings.to_pylist())]
ids = st.lists(st.integers(0, 1010).map("L{}".format), max_size=30)


@pytest.fixture(scope="module")
def snapshot():
    model = Item2Vec().update_items(LISTINGS).learn(MARKET.events(20_000))
    model.learn([{"session": "s", "event": "search", "query": "Sea view"}, {"session": "s", "item": "L1"}])
    return Snapshot.from_arrays(model.snapshot().arrays())


@given(
    markets=st.none() | st.sets(st.sampled_from(MARKET.markets)),
    top=st.none() | st.integers(0, 400),
    allow=st.none() | ids,
    deny=ids,
    k=st.sampled_from([1, 10, 200, 2000]),
    item=st.sampled_from(["L0", "L1", "L500"]),
)
def test_every_path_gives_exactly_k_of_the_items_that_qualify(snapshot, markets, top, allow, deny, k, item):
    where = ({} if markets is None else {"market": markets}) | ({} if top is None else {"price": {"max": top}})
    filters = {"where": where, "allow": allow, "deny": deny}
    qualifying = {
        row["item_id"]
        for row in LISTINGS
        if not row["hidden"] and (markets is None or row["market"] in markets) and (top is None or row["price"] <= top)
    }
    qualifying = (qualifying if allow is None else qualifying & set(allow)) - set(deny)
    for answer, pool in [
        (snapshot.similar(item, k, **filters), qualifying - {item}),
        (snapshot.recommend([item], k, **filters), qualifying - {item}),
        (snapshot.recommend([item], k, repeats=True, **filters), qualifying),
        (snapshot.recommend(["unknown"], k, **filters), qualifying),
        (snapshot.trending(k, **filters), qualifying),
        (snapshot.search(" sea  VIEW", k, **filters), qualifying),
        (snapshot.rank(snapshot.ids, [item], **filters)[:k], qualifying),
    ]:
        assert len(answer) == len(dict(answer).keys() & pool) == min(k, len(pool))
    unfiltered = [score for other, score in snapshot.similar(item, 2000) if other in qualifying]
    np.testing.assert_allclose([score for _, score in snapshot.similar(item, k, **filters)], unfiltered[:k], atol=1e-6)


def test_unknown_queries_and_candidates(snapshot):
    assert snapshot.search("never searched for") == snapshot.search("L1") == []
    assert [item for item, _ in snapshot.rank(["new", "old", "L0", "L1"], [], deny=["old"])] == ["L1", "new"]
    assert snapshot.rank(["new"], [], where={"price": {"min": 0}}) == []


@pytest.fixture(scope="module")
def small():
    items = [
        {
            "id": "a",
            "zip": "007",
            "price": 12,
            "tags": ["pool", "wifi"],
            "pets": "Yes",
            "day": "2026-01-31T10:00",
            "n": 1,
        },
        {
            "id": "b",
            "zip": "7",
            "price": "12.5",
            "tags": "wifi",
            "pets": 1,
            "day": datetime.date(2026, 2, 1),
            "ok": True,
        },
        {"id": "c", "price": "on request", "tags": [], "pets": False, "n": 0, "ok": False, "hidden": False},
    ]
    return Item2Vec().learn([["a", "b", "c"]]).update_items(items).snapshot()


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"ZIP": "007"}, "a"),
        ({"zip": 7}, "b"),
        ({"price": "12.0"}, "a"),
        ({"price": {"gt": 12}}, "b"),
        ({"price": [{"lt": 12.5}, "on request"]}, "ac"),
        ({"price": {"min": None}}, "abc"),
        ({"tags": "wifi"}, "ab"),
        ({"tags": ("pool", "sauna")}, "a"),
        ({"tags": []}, ""),
        ({"pets": True}, "ab"),
        ({"ok": "no"}, "c"),
        ({"n": True}, "a"),
        ({"n": np.array([0, 1])}, "ac"),
        ({"hidden": False}, "abc"),
        ({"day": {"max": datetime.date(2026, 1, 31)}}, "a"),
        (where_of(["day=2026-02-01..", "price=..20"]), "b"),
        (where_of(["zip=007", '{"zip": [7]}']), "ab"),
    ],
)
@pytest.mark.parametrize("allow", [None, ["a", "b", "c"]])
def test_values_match_as_people_mean_them(small, where, expected, allow):
    assert sorted(dict(small.trending(where=where, allow=allow))) == list(expected)


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"where": {"prise": 1}, "allow": []}, "unknown attribute 'prise': there is 'price'"),
        ({"where": {"price": {"minimum": 1}}}, "a range of 'price'"),
        ({"where": {"price": {"min": "cheap"}}}, "a range of 'price'"),
        ({"where": {"tags": {"min": 1}}}, "'tags' holds no numbers"),
        ({"where": {"n": {"min": "2026-01-01"}}}, "'n' holds no days"),
        ({"where": {"zip": None}}, "'zip' must be given a value"),
        ({"where": "zip=7"}, "where must give values"),
        ({"allow": "a"}, "a list of ids"),
    ],
)
def test_a_bad_filter_is_named(small, filters, message):
    with pytest.raises(InputError, match=message):
        small.similar("a", **filters)
