from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2v_stream import Item2Vec
from w2v_stream.errors import InputError, StorageError
from w2v_stream.events.simulator import Marketplace
from w2v_stream.learning.model import Model
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.retrieval.signals import COUNTS, HALF_LIVES


@pytest.fixture(scope="module")
def log():
    return Marketplace(seed=3).events(60_000).select(["session_id", "item_id", "ts"])


def grouped_sessions(count, groups=20, size=30, seed=0):
    rng = np.random.default_rng(seed)
    return [[f"{group}-{n}" for n in rng.integers(size, size=6)] for group in rng.integers(groups, size=count)]


def purity(snapshot):
    pairs = [(item, other) for item in snapshot.ids for other, _ in snapshot.similar(item, 5)]
    return np.mean([item.split("-")[0] == other.split("-")[0] for item, other in pairs])


@pytest.mark.parametrize("options", [{}, {"workers": 3}, {"dim": 20}, {"dim": 100, "window": 20, "negatives": 5}])
def test_items_that_share_sessions_become_neighbours(options):
    model = Item2Vec(**options).learn(grouped_sessions(8000))
    assert purity(model.snapshot()) > 0.99
    np.testing.assert_allclose(np.linalg.norm(model.snapshot().vectors, axis=1), 1, atol=1e-5)


def test_the_loss_falls_and_live_quality_beats_trending():
    model = Item2Vec().learn(grouped_sessions(100))
    early, late = model.stats(), model.learn(grouped_sessions(30_000, seed=1)).stats()
    assert 0 < late.loss < 0.7 * early.loss
    assert late.hit_rate == pytest.approx(20 / 27, abs=0.06)  # all that can be known is the group
    assert late.trending_hit_rate == pytest.approx(20 / 600, abs=0.02)
    assert late.reciprocal_rank > 5 * late.trending_reciprocal_rank
    assert late.coverage > 0.95


def test_live_quality_does_not_see_the_event_it_predicts():
    pairs = np.random.default_rng(0).integers(5000, size=(30_000, 2)).tolist()
    stats = Item2Vec(predict_every=5).learn(pairs).stats()
    assert stats.predictions > 2000
    assert stats.hit_rate < 0.015  # chance is 0.004


@settings(max_examples=4)
@given(st.lists(st.integers(0, 60_000), max_size=6), st.sampled_from([{}, {"max_items": 300, "max_sessions": 50}]))
def test_vectors_do_not_depend_on_how_the_stream_is_cut(log, cuts, options):
    whole, parts = Item2Vec(**options).learn(log), Item2Vec(**options)
    for start, stop in pairwise(sorted([0, *cuts, len(log)])):
        parts.learn(log[start:stop])
    assert parts.counts() == whole.counts()
    assert parts.snapshot().vectors.tobytes() == whole.snapshot().vectors.tobytes()


@pytest.mark.parametrize("options", [{}, {"max_items": 300, "max_sessions": 50, "dim": 20}])
def test_all_state_is_the_same_bits_across_save_and_load(log, tmp_path, options):
    kept = Item2Vec(**options).learn(log[:25_000])
    kept.save(tmp_path / "model")
    loaded = Item2Vec.load(tmp_path / "model")
    ours, theirs = (model.learn(log[25_000:]).snapshot().arrays() for model in (kept, loaded))
    assert [name for name in ours if ours[name].tobytes() != theirs[name].tobytes()] == []
    assert kept.stats() == loaded.stats()


def test_another_seed_gives_other_vectors():
    one, other = (Item2Vec(seed=seed).learn([["a", "b"]]).snapshot().vectors for seed in (1, 2))
    assert not np.allclose(one, other)


def test_threads_count_every_event_once(log):
    assert Item2Vec(workers=2).learn(log).counts() == Counter(log["item_id"].to_pylist())


def test_counts_decay_by_events_at_each_half_life():
    items = np.random.default_rng(0).zipf(1.5, 20_000) % 50
    arrays = (snapshot := Item2Vec().learn(items.reshape(-1, 20).tolist()).snapshot()).arrays()
    for item, (counts, stamp, total) in zip(snapshot.ids, arrays["counts"].view(COUNTS).ravel(), strict=True):
        ages = stamp - 1 - np.flatnonzero(items == int(item))
        assert total == len(ages)
        np.testing.assert_allclose(counts, (0.5 ** (ages[:, None] / HALF_LIVES)).sum(axis=0), rtol=2e-3)


def test_the_coldest_items_are_evicted_and_their_rows_start_anew():
    model = Item2Vec(max_items=64)
    for n in range(300):
        model.learn([["hot", "warm"], [f"cold{n}", f"its partner{n}"]])
    snapshot, stats = model.snapshot(), model.stats()
    assert 60 <= len(snapshot) == stats.items == 602 - stats.evicted_items <= 64
    assert {item: count for item, count in model.counts().items() if count > 1} == {"hot": 300, "warm": 300}
    for item in (item for item in snapshot.ids if item.startswith("cold")):
        others = [other for other in snapshot.ids if other not in (item, item.replace("cold", "its partner"))]
        assert not any(reason["transitions"] for reason in snapshot.explain(others, [item]))


def test_counts_towards_min_count_carry_across_batches():
    model = Item2Vec(min_count=3)
    assert [model.learn([["a", "b", "a"]]).snapshot().ids for _ in range(3)] == [[], ["a"], ["a", "b"]]


def test_a_long_session_is_learnt_to_its_end():
    session = [f"filler{n % 999}" for n in range(40_000)] + ["x", "y"] * 20
    assert Item2Vec().learn([session]).snapshot().similar("x", 1)[0][0] == "y"


def test_an_empty_model_answers_saves_and_learns_on(tmp_path):
    model = Item2Vec().learn([])
    assert (model.snapshot().recommend(["a"]), model.snapshot().vectors.shape) == ([], (0, 64))
    restored = Model.from_arrays(ModelSettings(), Model(ModelSettings()).arrays())
    assert restored.stats().events == len(restored.snapshot()) == 0


@pytest.mark.parametrize("change", [{"dim": 63}, {"max_items": 10}, {"max_sessions": 10}])
def test_settings_that_do_not_fit_a_stored_model_are_refused_by_name(log, tmp_path, change):
    Item2Vec().learn(log[:2000]).save(tmp_path / "model")
    with pytest.raises(InputError, match=next(iter(change))):
        Item2Vec.load(tmp_path / "model", **change)


def test_vectors_that_are_not_finite_give_no_snapshot():
    arrays = Item2Vec().learn([["a", "b"]])._state.model.arrays()
    arrays["embedding.vectors"][0, 0] = np.nan
    with pytest.raises(StorageError, match="not finite"):
        Model.from_arrays(ModelSettings(), arrays).snapshot()
