"""The map's layout, on vectors whose clusters are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from w2v_stream.runtime.page.layout import Layout

pytestmark = pytest.mark.filterwarnings("error")
COUNT = 600
IDS, CLUSTERS = [f"i{n}" for n in range(COUNT)], np.arange(COUNT) % 20


def vectors_of(clusters, seed):
    centres = np.random.default_rng(0).normal(size=(20, 32))
    return (centres[clusters] + np.random.default_rng(seed).normal(0, 0.5, (len(clusters), 32))).astype(np.float32)


def purity(points, clusters):
    """The share of points whose nearest other point is of their own cluster."""
    distances = abs(points[:, None] - points) + np.diag(np.full(len(points), np.inf))
    return np.mean(clusters[distances.argmin(axis=1)] == clusters)


def test_clusters_lie_apart_and_the_same_each_time():
    points = Layout().update(IDS, vectors_of(CLUSTERS, 1))
    assert purity(points, CLUSTERS) > 0.95
    assert np.array_equal(points, Layout().update(IDS, vectors_of(CLUSTERS, 1)))


def test_the_picture_stays_while_newcomers_and_movers_find_their_clusters():
    layout, clusters = Layout(), CLUSTERS.copy()
    before = layout.update(IDS[:500], vectors_of(clusters[:500], 1))
    clusters[:20] = (clusters[:20] + 7) % 20
    after = layout.update(IDS[::-1], vectors_of(clusters, 2)[::-1])[::-1]
    assert np.median(abs(after[20:500] - before[20:])) < 0.03 * before.std()
    assert purity(after, clusters) > 0.95


def test_a_picture_that_no_longer_fits_is_drawn_anew():
    layout, shuffled = Layout(), np.random.default_rng(0).permutation(CLUSTERS)
    layout.update(IDS, vectors_of(shuffled, 1))
    assert purity(layout.update(IDS, vectors_of(CLUSTERS, 1)), CLUSTERS) > 0.95


@settings(max_examples=25)
@given(arrays(np.float32, st.tuples(st.integers(0, 12), st.integers(1, 3)), elements=st.integers(-2, 2)))
def test_few_equal_or_zero_vectors_get_places(vectors):
    layout = Layout()
    for start in (0, 1):
        points = layout.update(IDS[start : start + len(vectors)], vectors)
        assert points.shape == (len(vectors),)
        assert np.isfinite(points).all()
