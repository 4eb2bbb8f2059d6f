import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream.learning.alias import alias_table, draws
from w2v_stream.learning.markets import local_draws, markets_of
from w2v_stream.learning.noise import Noise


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


def test_local_draws_follow_the_weights_of_a_rows_own_market():
    markets = markets_of(np.int32([1, 0, 1, -1, 0, 2, 1]), np.float32([1, 5, 3, 9, 0, 0, 0]))
    own, other, none, silent, new = local_draws(markets, np.int32([6, 4, 3, 5, 7]), 20_000, 0, 0)
    np.testing.assert_allclose(np.bincount(own) / len(own), [0.25, 0, 0.75], atol=0.01)
    assert set(other) == {1}
    assert set(none) == set(silent) == set(new) == {-1}
