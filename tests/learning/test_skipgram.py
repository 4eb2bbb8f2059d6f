import numpy as np
import pytest

from w2v_stream.learning import skipgram as sg
from w2v_stream.learning.lessons import Lessons
from w2v_stream.native.lanes import as_rows, padded_copy


def unit(vector):
    return vector / np.linalg.norm(vector, axis=-1, keepdims=True)


def plain_train(vectors, squares, lessons, noise, local, negatives, rate):
    def chance(left, right):
        return 1 / (1 + np.exp(-(sg.SCALE * (left @ right) + sg.BIAS)))

    def move(row, gradient, rate):
        squares[row] = min(squares[row] + gradient @ gradient, sg.MOST_SQUARES)
        vectors[row] = unit(vectors[row] + rate * gradient / np.sqrt(squares[row]))

    for at, (row, window, strength) in enumerate(zip(*lessons, strict=True)):
        window = window[window >= 0]
        weights, vector = float(sg.FADING) ** np.arange(len(window)), vectors[row].copy()
        context = unit(weights @ vectors[window])
        pulls = abs(strength) * weights * ((strength > 0) - chance(vectors[window], vector))
        blocks = np.split(noise[at * sg.FRESH :: sg.STRIDE][:negatives], range(16, negatives, 16))
        repulsion = 0
        for block in [*blocks, local[at][local[at] >= 0]] if strength > 0 else []:
            for other, error in zip(block, chance(vectors[block], context), strict=True):
                if error > sg.FAINT and other not in (row, window[0]):
                    repulsion = repulsion - strength * error * vectors[other]
                    move(other, -sg.NOISE_PUSH * strength * error * context, rate)
        attraction = pulls @ vectors[window]
        for earlier, pull, share in zip(window, pulls, weights / weights.sum(), strict=True):
            move(earlier, pull * vector + share * repulsion, rate * sg.CONTEXT_RATE)
        move(row, attraction, rate)


@pytest.mark.parametrize(("dim", "window", "negatives", "locals_"), [(64, 4, 32, 4), (5, 20, 21, 0), (100, 1, 3, 1)])
def test_the_kernel_matches_numpy(dim, window, negatives, locals_):
    rng, items, count = np.random.default_rng(dim), 60, 30
    expected = unit(rng.normal(size=(items, dim)) + rng.normal(size=dim))  # close enough for noise to matter
    start, squares, matrix = expected.copy(), rng.uniform(1, 400, items), padded_copy(expected)
    picks = np.array([rng.permutation(items)[: window + 1] for _ in range(count)], np.int32)
    picks[np.arange(window + 1) > rng.integers(1, 2 * window + 1, (count, 1))] = -1
    lessons = Lessons(picks[:, 0].copy(), picks[:, 1:].copy(), rng.choice(np.float32([1, 1, 5, -1]), count))
    noise, local = (
        rng.integers(items, size=1000, dtype=np.int32),
        rng.integers(items, size=(count, locals_), dtype=np.int32),
    )
    local[::3] = -1

    vectors = sg.Vectors(as_rows(matrix), squares.astype(np.float32))
    loss, measured = sg.train(vectors, lessons, noise, local, negatives, np.float32(0.45))
    plain_train(expected, squares, lessons, noise, local, negatives, 0.45)

    assert np.abs(expected - start).max() > 0.01
    np.testing.assert_allclose(matrix[:, :dim], expected, atol=2e-4)
    np.testing.assert_allclose(vectors.squares, squares, rtol=1e-3)
    assert not matrix[:, dim:].any()
    assert 0 < loss / measured < 100
