import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream import Item2Vec
from w2v_stream.errors import InputError
from w2v_stream.events.simulator import Marketplace
from w2v_stream.retrieval.types import Grouping, codes, type_names

ids = st.lists(st.integers(0, 320).map("L{}".format), max_size=12)  # those from 300 on are unknown


@pytest.fixture(scope="module")
def snapshot():
    market = Marketplace(listings=300, markets=3, openings=0)
    model = Item2Vec(item_type=["style"], user_type=["style", "budget"], buckets={"budget": [0.5]})
    return model.update_items(market.listings).update_users(market.users).learn(market.events(30_000)).snapshot()


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


@given(candidates=ids, clicked=ids, long=ids)
def test_history_features_match_numpy(snapshot, candidates, clicked, long):
    def expected(history):
        by_market = {}
        for item in filter(snapshot.__contains__, history):
            by_market.setdefault(snapshot.attributes([item])[0]["market"], []).append(snapshot.vector(item))
        means = [np.mean(vectors, axis=0) for vectors in by_market.values()]
        return [
            max((cosine(snapshot.vector(item), mean) for mean in means if item in snapshot), default=np.nan)
            for item in candidates
        ]

    found = snapshot.features(candidates, {"clicked": clicked, "Long-clicked": long})
    last = [item for item in long if item in snapshot][-1:]
    histories = {"clicked": clicked, "long_clicked": long, "last_long_click": last, "user_type": []}
    assert list(found) == list(histories)
    for name, history in histories.items():
        np.testing.assert_allclose(found[name], expected(history), atol=1e-5)


def test_the_type_feature_is_the_cosine_of_the_two_tokens(snapshot):
    arrays = snapshot.arrays()
    names = np.split(arrays["ids.utf8"], arrays["ids.offsets"][1:-1])
    vectors = {bytes(name).decode(): vector for name, vector in zip(names, arrays["vectors"], strict=True)}
    expected = [
        cosine(vectors["style=loft budget=0.5.."], vectors[f"style={item['style']}"])
        for item in snapshot.attributes(snapshot.ids)
    ]
    found = snapshot.features([*snapshot.ids, "new"], {}, {"Style": "loft", "budget": "0.7", "name": "passed over"})
    np.testing.assert_allclose(found["user_type"], [*expected, np.nan], atol=1e-5)
    assert np.isnan(snapshot.features(["L1"], {}, {"style": "igloo", "budget": 1})["user_type"]).all()
    with pytest.raises(InputError, match="unknown attribute 'budgit'"):
        snapshot.features(["L1"], {}, {"style": "loft", "budgit": 1})


def test_types_are_named_by_values_buckets_and_bands():
    market = pa.array(["San José", "1001", "1002", None], pa.large_string())
    table = pa.table({"market": market, "price": [100.0, 250, None, None], "beds": [2.0, 40, -0.3, None]})
    buckets = Grouping(buckets={"Price": (100, 200)}).buckets
    assert type_names(table, ["market", "price", "beds", "absent"], buckets).to_pylist() == [
        'market="San José" price=100..200 beds=2',
        "market=1001 price=200.. beds=32..64",
        "market=1002 beds=-0.5..-0.25",
        "",
    ]
    assert sorted(codes(table, "market", buckets)) == [-1, 0, 1, 2]
