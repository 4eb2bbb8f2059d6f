import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream.native.lanes import as_rows
from w2v_stream.retrieval.search import best, nearest


@given(st.lists(st.floats(-9, 9, width=32) | st.just(-np.inf)), st.integers(1, 30))
def test_best_matches_a_sort(scores, k):
    scores = np.array(scores, np.float32)
    found = best(scores, k)
    assert scores[found].tolist() == sorted(scores[scores > -np.inf], reverse=True)[:k]
    assert len(set(found)) == len(found)


@given(st.integers(1, 200), st.integers(1, 50), st.integers(0, 99))
def test_nearest_matches_numpy(count, k, seed):
    rng = np.random.default_rng(seed)
    vectors, served = rng.normal(size=(count, 64)).astype(np.float32), rng.random(count) < 0.8
    hidden = np.sort(rng.integers(count, size=5)).astype(np.int32)
    products = vectors @ vectors[0]
    expected = [row for row in np.argsort(-products) if served[row] and row not in hidden][:k]

    rows, scores = nearest(as_rows(vectors), np.flatnonzero(served).astype(np.int32), as_rows(vectors)[:1], k, hidden)
    assert rows.tolist() == expected
    np.testing.assert_allclose(scores, products[rows], atol=1e-4)
