import pytest

from w2v_stream import Item2Vec


@pytest.mark.parametrize("preset", ["recommender", "word2vec"])
def test_an_earlier_state_takes_the_catalogues_and_no_events(preset):
    earlier, later = (Item2Vec(preset=preset, min_count=1).learn([list("abcd")] * 5) for _ in range(2))
    later.learn([["a", "junk"]]).remove_items(["b"])
    later.update_items([{"item_id": "c", "hidden": True}, {"item_id": "new", "price": 3}, {"item_id": "d", "price": 9}])
    earlier._state.model.take_catalogues(later._state.model)

    snapshot = earlier.learn([["b"]]).snapshot()
    assert earlier.counts() == dict.fromkeys("acd", 5)
    assert {item for item, _ in snapshot.similar("a")} == ({"d", "new"} if preset == "recommender" else {"d"})
    assert snapshot.attributes(["d"]) == [{"price": 9}]


def test_a_model_knows_the_time_of_its_latest_event():
    model = Item2Vec(max_sessions=16).learn([["a", "b"]])
    assert model._state.model.latest_time() is None
    model.learn([{"session_id": n, "item_id": "a", "ts": 1767225600000 + n} for n in range(100)])
    assert model._state.model.latest_time() == 1767225600099


def test_a_few_clocks_that_run_ahead_do_not_move_that_time():
    start, day = 1767225600000, 86_400_000
    times = [start + 1000 * n + day * (n // 250) for n in range(752)]  # it ends just after a quiet night
    for wrong in ([], [1, times[-1] + 5 * day, times[-1] + 9000 * day]):
        model = Item2Vec().learn([{"session_id": ts, "item_id": "a", "ts": ts} for ts in times + wrong])
        assert model._state.model.latest_time() == times[-1]
