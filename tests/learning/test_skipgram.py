import numpy as np
import pytest

from w2v_stream.learning import skipgram as sg
from w2v_stream.learning.noise import alias_table, draws
from w2v_stream.native.lanes import as_rows, padded_copy


def unit(vector):
    return vector / np.linalg.norm(vector, axis=-1, keepdims=True)


def plain_train(vectors, squares, rows, windows, noise, negatives, rate):
    def chance(left, right):
        return 1 / (1 + np.exp(-(sg.SCALE * (left @ right) + sg.BIAS)))

    def move(row, gradient, rate):
        squares[row] = min(squares[row] + gradient @ gradient, sg.MOST_SQUARES)
        vectors[row] = unit(vectors[row] + rate * gradient / np.sqrt(squares[row]))

    for at, (row, window) in enumerate(zip(rows, windows, strict=True)):
        window = window[window >= 0]
        if len(window) == 0 or window[0] == row:
            continue
        weights, vector = float(sg.FADING) ** np.arange(len(window)), vectors[row].copy()
        context, pulls = unit(weights @ vectors[window]), weights * (1 - chance(vectors[window], vector))
        repulsion, its_noise = 0, noise[at * sg.FRESH :: sg.STRIDE][:negatives]
        for block in np.split(its_noise, range(16, negatives, 16)):
            for other, error in zip(block, chance(vectors[block], context), strict=True):
                if error > sg.FAINT and other not in (row, window[0]):
                    repulsion = repulsion - error * vectors[other]
                    move(other, -sg.NOISE_PUSH * error * context, rate)
        attraction = pulls @ vectors[window]
        for earlier, pull, share in zip(window, pulls, weights / weights.sum(), strict=True):
            move(earlier, pull * vector + share * repulsion, rate * sg.CONTEXT_RATE)
        move(row, attraction, rate)


@pytest.mark.parametrize(("dim", "window", "negatives"), [(64, 4, 32), (5, 20, 21), (100, 1, 3)])
def test_the_kernel_matches_numpy(dim, window, negatives):
    rng, items, events = np.random.default_rng(dim), 60, 30
    expected = unit(rng.normal(size=(items, dim)) + rng.normal(size=dim))  # close enough for noise to matter
    start, squares = expected.copy(), rng.uniform(1, 400, items)
    picks = np.array([rng.permutation(items)[: window + 1] for _ in range(events)], np.int32)
    rows, windows = picks[:, 0].copy(), picks[:, 1:].copy()
    windows[np.arange(window) >= rng.integers(0, 2 * window, (events, 1))] = -1
    windows[7] = [rows[7], *[-1] * (window - 1)]
    table, matrix = alias_table(rng.random(items, np.float32)), padded_copy(expected)

    vectors = sg.Vectors(as_rows(matrix), squares.astype(np.float32))
    loss, measured = sg.train(vectors, rows, windows, table, negatives, 0.45, 3, 100)
    plain_train(expected, squares, rows, windows, draws(table, 3, 100 * sg.FRESH, 1000), negatives, 0.45)

    assert np.abs(expected - start).max() > 0.01
    np.testing.assert_allclose(matrix[:, :dim], expected, atol=2e-4)
    np.testing.assert_allclose(vectors.squares, squares, rtol=1e-3)
    assert not matrix[:, dim:].any()
    assert 0 < loss / measured < 100
