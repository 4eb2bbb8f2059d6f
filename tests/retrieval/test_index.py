import subprocess
import sys
import threading

import numpy as np
import pytest

from w2v_stream import Item2Vec
from w2v_stream.events.simulator import Marketplace
from w2v_stream.native.lanes import as_rows, padded_copy
from w2v_stream.retrieval import index as module
from w2v_stream.retrieval.index import Index

SIZE, NONE = 20_000, np.zeros(0, np.int32)
ALL = np.arange(SIZE, dtype=np.int32)


@pytest.fixture(autouse=True)
def _small_catalogues_are_indexed(monkeypatch):
    monkeypatch.setattr(module, "EXACT_UP_TO", 10_000)


def units(matrix):
    return as_rows(padded_copy((matrix / np.linalg.norm(matrix, axis=1, keepdims=True)).astype(np.float32)))


def clustered(seed, size=SIZE, clusters=150, spread=0.4, dim=32):
    rng = np.random.default_rng(seed)
    return units(
        rng.normal(size=(clusters, dim))[rng.integers(clusters, size=size)] + rng.normal(0, spread, (size, dim))
    )


def built(vectors):
    index = Index(vectors)
    index.start(len(vectors))
    assert index.wait(60)
    return index


def recall(index, vectors, among=ALL, k=10, queries=None):
    """Against NumPy. Every answer must also be complete, qualify, and carry exact cosines in order."""
    matrix, hits = vectors["lanes"], []
    for row in np.arange(0, len(vectors), len(vectors) // 300) if queries is None else queries:
        rows, scores = index.nearest(among, vectors[row : row + 1], k, np.array([row], np.int32))
        wanted = among[among != row]
        truth = np.sort((matrix @ matrix[row])[wanted])[-k:]
        assert len(set(rows)) == len(rows) == len(truth)
        assert np.isin(rows, wanted).all()
        assert (np.diff(scores) <= 0).all()
        np.testing.assert_allclose(scores, matrix[rows] @ matrix[row], atol=1e-5)
        hits.append(np.mean(scores >= truth[0] - 1e-6))
    return np.mean(hits)


@pytest.fixture
def scans(monkeypatch):
    made, scan = [], module.nearest
    monkeypatch.setattr(module, "nearest", lambda *given: made.append(1) or scan(*given))
    return made


@pytest.mark.parametrize(
    ("vectors", "is_used"),
    [
        (lambda: clustered(0), True),
        (lambda: clustered(0, clusters=1, spread=9, dim=5), True),  # a smooth sphere
        (lambda: clustered(0, clusters=1, spread=9, dim=64), False),  # noise
        (lambda: clustered(0, clusters=400, spread=0), True),  # equal vectors
        (lambda: clustered(0, clusters=20, spread=0.01), None),  # closer than a byte can tell
        (lambda: clustered(0, clusters=1, spread=0), False),
        (lambda: as_rows(np.zeros((SIZE, 16), np.float32)), False),
    ],
)
def test_recall_holds_on_any_data_and_an_index_that_does_not_help_is_not_used(vectors, is_used, scans):
    index = built(vectors := vectors())
    assert recall(index, vectors) >= 0.95
    assert is_used in (None, index.is_used)
    assert bool(scans) != index.is_used


def test_filters_are_complete_however_many_pass_and_wherever_they_lie():
    index, rng = built(vectors := clustered(1)), np.random.default_rng(0)
    one_side = ALL[vectors["lanes"][:, 0] > 0]
    for among in (ALL[::2].copy(), one_side, ALL[rng.random(SIZE) < 0.05], ALL[:10], ALL[-3:]):
        assert recall(index, vectors, among) >= 0.95
    assert recall(index, vectors, k=500, queries=range(20)) >= 0.95
    assert not len(index.nearest(NONE, vectors[:1], 5, NONE)[0])


def test_changed_new_and_freed_rows_count_at_once_and_after_they_are_filed(scans, monkeypatch):
    index, longer = built(clustered(2)), np.concatenate([clustered(2), clustered(3, 300)])
    changed, kept = np.arange(SIZE - 200, SIZE + 300, dtype=np.int32), np.arange(100, SIZE + 300, dtype=np.int32)
    longer[changed] = clustered(4, 500, clusters=10)
    longer["lanes"][:50] = 0
    with monkeypatch.context() as paused:
        paused.setattr(index._keeper, "_wake", lambda: None)
        index.update(longer, np.concatenate([changed, ALL[:100]]))
        assert recall(index, longer, kept, queries=changed) == 1
    assert index.wait(60)
    assert not len(index._keeper.ready[0].unfiled)
    assert recall(index, longer, kept, queries=changed) >= 0.95
    assert not scans


def test_recall_and_speed_outlast_drift_to_other_vectors_and_to_noise(scans):
    index, goal = built(vectors := clustered(5)), clustered(6)["lanes"]
    first = index._keeper.ready[0]
    for part in np.array_split(ALL, 5):
        vectors["lanes"][part] = goal[part]
        index.update(vectors, part)
        assert recall(index, vectors, queries=range(0, SIZE, 100)) >= 0.95  # while the index is at work
        assert index.wait(60)
    scans.clear()
    assert recall(index, vectors) >= 0.95
    assert not scans
    assert index._keeper.ready[0] is not first
    index.update(vectors := clustered(7, clusters=1, spread=9), ALL)
    assert index.wait(60)
    assert recall(index, vectors) >= 0.95


def test_vectors_that_change_during_the_first_build_are_found():
    index = Index(vectors := clustered(8))
    index.start(SIZE)
    for seed in range(30):
        vectors = np.concatenate([vectors, clustered(seed, 20)])
        vectors[seed * 20 : seed * 20 + 20] = vectors[-20:]
        index.update(vectors, np.r_[seed * 20 : seed * 20 + 20, len(vectors) - 20 : len(vectors)].astype(np.int32))
        index.wait(0.01)
    assert index.wait(60)
    among = np.arange(len(vectors), dtype=np.int32)
    twins = [index.nearest(among, vectors[row : row + 1], 1, ALL[row : row + 1])[0][0] for row in range(600)]
    assert twins == list(range(SIZE, SIZE + 600))


def test_a_build_starts_only_once_scans_would_have_paid_for_it():
    index = Index(vectors := clustered(9))
    for among, exact, times in ((ALL[:10_000], False, 400), (ALL, True, 400), (ALL, False, 100)):
        for _ in range(times):
            index.nearest(among, vectors[:1], 1, NONE, exact)
    assert index._keeper is None
    recall(index, vectors)
    assert index.wait(60)
    assert index.is_used


def test_a_dropped_index_stops_its_build():
    index = Index(clustered(0))
    index.start(SIZE)
    keeper = index._keeper
    del index
    keeper._thread.join(60)
    assert keeper.ready is None


def test_one_query_imports_no_faiss_and_a_process_may_fork_or_end_during_a_build():
    script = """
import os, sys, threading, warnings, numpy as np
from w2v_stream.native.lanes import as_rows
from w2v_stream.retrieval.index import Index
vectors = as_rows(np.random.default_rng(0).random((400_000, 32), np.float32))
index, rows = Index(vectors), np.arange(400_000, dtype=np.int32)
index.nearest(rows, vectors[:1], 10, rows[:0])
assert "faiss" not in sys.modules and threading.active_count() == 1
index.start(400_000)
assert not index.wait(0.02)
warnings.simplefilter("ignore")
if not (child := os.fork()):
    small = Index(vectors[:60_000])
    small.start(60_000)
    sys.exit(not small.wait(30) or small._keeper.ready is None)
assert os.waitpid(child, 0)[1] == 0
index = Index(vectors)
index.start(400_000)
assert not index.wait(0.3)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_snapshot_answers_alike_with_its_index_from_any_thread_and_in_batches(scans):
    market = Marketplace(listings=15_000)
    model = Item2Vec(dim=32).learn(market.events(400_000))
    snapshot = model.update_items(market.listings.select(["item_id", "price"])).snapshot()
    assert snapshot.wait_for_index(60)
    ids, cheap = snapshot.ids[::50], {"where": {"price": {"max": 100}}, "deny": snapshot.ids[:500]}
    found = snapshot.similar_batch(ids)
    assert not scans
    for rough, exact in (
        (found, snapshot.similar_batch(ids, exact=True)),
        (snapshot.similar_batch(ids, **cheap), snapshot.similar_batch(ids, exact=True, **cheap)),
        ([snapshot.recommend([item]) for item in ids], [snapshot.recommend([item], exact=True) for item in ids]),
    ):
        assert np.mean([len(dict(a).keys() & dict(b)) / len(b) for a, b in zip(rough, exact, strict=True)]) >= 0.95
    assert snapshot.similar_batch([ids[0], "?"], 3, **cheap) == [snapshot.similar(ids[0], 3, **cheap), None]
    sessions = [ids[:3], [], ["?"], ids[5:6]]
    assert snapshot.recommend_batch(sessions, 5, **cheap) == [snapshot.recommend(one, 5, **cheap) for one in sessions]

    answers = []
    threads = [threading.Thread(target=lambda: answers.append([*map(snapshot.similar, ids)])) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert answers == [found] * 3

    everything = snapshot.trending(len(snapshot))
    for filters in ({}, cheap, {"allow": [item for item, _ in everything[-5000:]]}):
        passing = dict(snapshot.trending(len(snapshot), **filters))
        assert [share for _, share in snapshot.trending(**filters)] == list(passing.values())[:20]
