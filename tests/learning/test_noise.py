import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream.learning.noise import Noise, alias_table, draws


def chances(table):
    kept = table["keep"] / 2**32
    return (kept + np.bincount(table["alias"], 1 - kept, len(table))) / len(table)


@given(st.lists(st.just(0) | st.floats(1e-6, 1e6), min_size=1).filter(any))
def test_an_alias_table_holds_the_weights_exactly(weights):
    weights = np.array(weights, np.float32)
    found = chances(alias_table(weights))
    np.testing.assert_allclose(found, weights / weights.sum(dtype=float), atol=1e-6)
    assert not found[weights == 0].any()


def test_draws_follow_the_table_and_do_not_depend_on_where_a_stretch_starts():
    table = alias_table(np.array([1, 0, 6, 3], np.float32))
    drawn = draws(table, 7, 0, 200_000)
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), [0.1, 0, 0.6, 0.3], atol=0.004)
    assert draws(table, 7, 1000, 50).tolist() == drawn[1000:1050].tolist()


@pytest.mark.parametrize("exponent", [0.75, 0, -0.5, 40, -40])
def test_any_exponent_works(exponent):
    counts, noise = np.array([1.0, 1000, 30]), Noise(exponent)
    noise.rebuild(np.array([*np.log2(counts), -np.inf], np.float32), now=1031)
    np.testing.assert_allclose(chances(noise.table), [*counts**exponent / (counts**exponent).sum(), 0], atol=1e-5)


def test_rebuilds_of_a_large_table_are_as_far_apart_as_it_is_large():
    noise = Noise(0.5)
    noise.rebuild(np.zeros(1_000_000, np.float32), now=10**8)
    assert noise.due - 10**8 >= 1_000_000
