from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2v_stream.events.batch import NO_TIME, Events
from w2v_stream.learning.sessions import BREAK, Sessions
from w2v_stream.learning.word2vec.windows import chances_to_keep, examples_in
from w2v_stream.native.arrow import strings


def examples(tokens, keep, window, most=1000):
    centres, contexts = examples_in(np.int32(tokens), np.float32(keep), window, most, 1)
    spans = pairwise(contexts.offsets)
    return [(centre, contexts.rows[a:b].tolist()) for centre, (a, b) in zip(centres.tolist(), spans, strict=True)]


def pairs_in(found):
    return Counter((centre, other) for centre, context in found for other in context)


@pytest.mark.parametrize("window", [1, 5, 40])
def test_the_window_shrinks_evenly_and_alike_on_both_sides(window):
    found = examples([*range(20_000), BREAK], np.ones(20_000), window)[window:-window]
    reaches = np.array([len(context) // 2 for _, context in found])
    for (centre, context), reach in zip(found, reaches, strict=True):
        assert context == [*range(centre - reach, centre), *range(centre + 1, centre + reach + 1)]
    np.testing.assert_allclose(np.bincount(reaches)[1:] / len(found), np.full(window, 1 / window), rtol=0.2)


def test_a_long_context_is_cut_without_losing_a_pair():
    tokens, keep = [*range(100), BREAK], np.ones(100)
    cut = examples(tokens, keep, 30, most=10)
    assert pairs_in(cut) == pairs_in(examples(tokens, keep, 30))
    assert {len(context) for _, context in cut} == set(range(1, 11))


def test_what_is_left_out_takes_no_place_and_sentences_stay_apart():
    assert examples([0, 1, 1, 2, BREAK, 3, BREAK, 1, 3, BREAK], [1, 0, 1, 1], 1) == [(0, [2]), (2, [0])]


def test_frequent_items_are_thinned_out_as_in_the_original_tool():
    keep = chances_to_keep(np.array([0.1, 0.01, 0.001]), 1e-3)
    np.testing.assert_allclose(keep, [0.11, 0.1**0.5 + 0.1, 1], rtol=1e-6)
    kept = Counter(centre for centre, _ in examples([0, 1, 2] * 30_000 + [BREAK], keep, 2))
    np.testing.assert_allclose([kept[row] / 30_000 for row in range(3)], keep, atol=0.01)
    assert chances_to_keep(np.array([0.9]), 0) == 1


@settings(deadline=None, derandomize=True)
@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=60), st.sets(st.integers(0, 60)))
def test_interleaved_sessions_give_each_pair_once_however_they_are_cut(owners, cuts):
    size, sessions, found = len(owners), Sessions(10, 30, 1), []
    batch = Events(strings(owners), strings(owners), np.full(size, NO_TIME))
    for start, stop in pairwise(sorted({0, size} | {cut for cut in cuts if cut < size})):
        visits, rows = sessions.visits(batch, start, stop), np.arange(start, stop, dtype=np.int32)
        found += examples(sessions.sentences(visits, rows, np.zeros(size, np.int64), start), np.ones(size), 1)
    steps = [pair for name in "abc" for pair in pairwise(at for at in range(size) if owners[at] == name)]
    assert pairs_in(found) == Counter(steps + [(b, a) for a, b in steps])
