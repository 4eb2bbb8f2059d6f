from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream import Item2Vec, Snapshot
from w2v_stream.errors import InputError
from w2v_stream.events.simulator import Marketplace


@pytest.fixture(scope="module")
def snapshot():
    return Item2Vec().learn(Marketplace(seed=1, listings=400).events(40_000)).snapshot()


def ids(results):
    return [item for item, _ in results]


def test_similar_is_pure_cosine(snapshot):
    cosines = snapshot.vectors @ snapshot.vector(snapshot.ids[3])
    expected = np.argsort(-cosines)[1:8]
    found = snapshot.similar(snapshot.ids[3], 7)
    assert ids(found) == [snapshot.ids[row] for row in expected]
    assert [score for _, score in found] == pytest.approx(cosines[expected], abs=1e-5)


@given(st.lists(st.integers(0, 299), max_size=40), st.integers(1, 500), st.booleans())
def test_recommend_gives_k_distinct_items_in_order(snapshot, rows, k, repeats):
    session = [snapshot.ids[row] for row in rows]
    found = snapshot.recommend(["unknown", *session], k, repeats)
    hidden = set() if repeats else set(session)
    assert len(found) == len(set(ids(found)) - hidden) == min(k, len(snapshot) - len(hidden))
    assert found == sorted(found, key=lambda result: -result[1])


def test_recommendations_are_sensible_from_the_first_events():
    model = Item2Vec().learn([["tent", "stove"], ["ink", "paper"], ["ink", "paper"]])
    assert ids(model.snapshot().recommend(["tent"], 1)) == ["stove"]


def test_the_ranker_learns_direction_and_whether_items_come_again():
    starts = np.random.default_rng(0).integers(200, size=20_000)
    onward = Item2Vec().learn([[n, n + 1, n + 2] for n in starts.tolist()]).snapshot()
    again = Item2Vec().learn([[n, n + 1, n + 1, n + 1] for n in starts.tolist()]).snapshot()
    assert ids(onward.recommend([50, 51], 1, repeats=True)) == ids(onward.recommend([51], 1)) == ["52"]
    assert ids(again.recommend([50, 51], 1, repeats=True)) == ["51"]


def test_an_unknown_or_empty_session_gets_what_is_trending_now():
    snapshot = Item2Vec().learn([["old"]] * 30_000 + [["new"], ["new"], ["also new"]] * 9000).snapshot()
    assert ids(snapshot.trending()) == ["new", "also new", "old"]
    assert snapshot.recommend([]) == snapshot.recommend(["?"]) == snapshot.rank(snapshot.ids, []) == snapshot.trending()


def test_rank_agrees_with_recommend_and_keeps_unknown_candidates_last(snapshot):
    session = snapshot.ids[5:8]
    expected = snapshot.recommend(session, 10)
    found = snapshot.rank(["?", *sorted(ids(expected)), "!", "?"], session)
    assert found[:10] == expected
    assert ids(found[10:]) == ["?", "!"]
    assert found[10][1] < expected[-1][1]


def test_explain_credits_the_signals_that_an_item_has():
    snapshot = Item2Vec().learn([["a", "b"]] * 20 + [["popular"]] * 500).snapshot()
    follower, popular = snapshot.explain(["b", "popular"], ["a"])
    assert min(follower["transitions"], follower["vectors"]) > 1
    assert max(popular, key=popular.get) == "trending"
    assert popular["transitions"] == popular["seen"] == 0


def test_ids_are_opaque_text():
    odd = ["042", "a b/c", "é\n", "\U0001f3e0"]
    snapshot = Item2Vec().learn([[42, *odd]]).snapshot()
    assert snapshot.similar(42) == snapshot.similar("42") == snapshot.similar(42.0) == snapshot.similar(np.int64(42))
    assert sorted(ids(snapshot.similar(42))) == sorted(odd)
    assert 1 not in snapshot  # although there is a row 1
    with pytest.raises(KeyError, match="'nothing'"):
        snapshot.similar("nothing")


@pytest.mark.parametrize(("session", "k"), [("abc", 5), (7, 5), ([["a"]], 5), ([], 0), ([], 2.5)])
def test_a_bad_query_gets_a_clear_error(snapshot, session, k):
    with pytest.raises(InputError):
        snapshot.recommend(session, k)


def test_a_snapshot_does_not_change_and_threads_may_share_it():
    market = Marketplace(seed=2, listings=400)
    model = Item2Vec(max_items=200).learn(market.events(5000))
    snapshot = model.snapshot()
    sessions = [snapshot.ids[n : n + 3] for n in range(150)]
    expected = list(map(Snapshot.from_arrays(snapshot.arrays()).recommend, sessions))
    with ThreadPoolExecutor(4) as pool:
        pool.submit(model.learn, market.events(20_000))
        assert list(pool.map(snapshot.recommend, sessions)) == expected
    assert list(map(snapshot.recommend, sessions)) == expected
    with pytest.raises(ValueError, match="read-only"):
        snapshot.vectors[0] = 0
