import numpy as np
import pytest

from w2v_stream import Item2Vec
from w2v_stream.retrieval import evidence
from w2v_stream.retrieval.candidates import candidates
from w2v_stream.retrieval.features import SIGNALS, describe
from w2v_stream.retrieval.signals import HALF_LIVES, ONCE

ITEMS = 25


@pytest.fixture(scope="module")
def signals():
    sessions = (np.random.default_rng(0).zipf(1.3, (60, 5)) % ITEMS).tolist()
    return Item2Vec().learn([list(range(ITEMS)), *sessions]).snapshot()._signals


def plain_sums(signals, steps):
    links = np.zeros((ITEMS, ITEMS + 1, 3))  # unused places land in the last column
    for row, (first, size, _) in enumerate(signals.directory):
        for bucket in signals.buckets[first : first + size]:
            links[row, bucket["rows"]] = np.transpose([bucket["next"], bucket["after"], bucket["before"]]) / ONCE

    def follow(row, back, weight):
        share, counts = weight / (signals.directory[row]["mass"] + 2), links[row, :ITEMS]
        if back:
            counts = counts * (counts[:, 1:].sum(1) * share * evidence._SUMS[0][0][back] > evidence._FAINT)[:, None]
        sums = [
            by_step[back] * counts @ kinds * (share if unit == "share" else 1)
            for by_step, kinds, unit in evidence._SUMS
        ]
        return np.transpose(sums)

    direct = sum(follow(row, back, 1) for back, row in enumerate(steps))
    relays = [row for row in np.argsort(-direct[:, 0]) if row not in steps][: evidence._RELAYS]
    return direct + sum(follow(row, evidence.HISTORY, direct[row, 0]) for row in relays)


def test_features_match_numpy(signals):
    history, steps, rows = np.array([2, 2, 1, 7, 2], np.int32), [2, 1, 7, 2], np.arange(ITEMS, dtype=np.int32)
    features = describe(signals, history, evidence.gather(signals, history, ITEMS), rows)

    gains = [300 if unit == "share" else 1 for *_, unit in evidence._SUMS]
    expected = np.log2(1 + gains * plain_sums(signals, steps)) / 4
    np.testing.assert_allclose(features[:, SIGNALS["transitions"]], expected, atol=0.003)

    counts = signals.counts["lanes"] * 0.5 ** ((signals.now - signals.counts["stamp"])[:, None] / HALF_LIVES)
    np.testing.assert_allclose(features[:, SIGNALS["trending"]], np.log2(1 + counts) / 4, atol=0.003)

    vectors = signals.vectors["lanes"]
    views = np.array([*(rate ** np.arange(4) @ vectors[steps] for rate in (0.7, 0.95)), vectors[2], vectors[1]])
    cosines = vectors @ views.T / np.linalg.norm(views, axis=1)
    np.testing.assert_allclose(features[:, SIGNALS["vectors"]], 2 * cosines, atol=1e-4)

    seen = {row: found.tolist() for row, found in enumerate(features[:, SIGNALS["seen"]]) if found.any()}
    assert seen == {2: [1, 1, 2, 0.75], 1: pytest.approx([1, 0, 2 / 3, 0.25]), 7: [1, 0, 0.5, 0.25]}


def test_candidates_are_the_most_promising_and_those_given_less_the_hidden(signals):
    history, given = np.array([1], np.int32), np.array([20, 20, 1], np.int32)
    promises = plain_sums(signals, [1])[:, 0]
    rows, features = candidates(signals, history, given, 5, history, given[:0])
    top = set(np.argsort(-promises)[:5]) - {1}
    assert len(set(rows)) == len(rows) == len(top) + 1
    # The cut is found to within 4%, and those that are so close to it may stand in for each other.
    np.testing.assert_allclose(np.sort(promises[list(set(rows) - {20})]), np.sort(promises[list(top)]), rtol=0.04)
    assert len(features) == len(rows)
