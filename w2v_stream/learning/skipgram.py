"""The recommender's vectors: skip-gram with negative sampling, on the unit sphere.

One vector per item serves as input and output. The chance that two items belong together is
sigmoid(SCALE * cosine + BIAS). An event draws its item and the items before it together, and pushes noise items
and the mean of those earlier items apart. Each item has its own AdaGrad rate, so new items learn fast.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from w2v_stream.errors import InputError
from w2v_stream.learning.noise import Noise, draws
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.native.arrays import Arrays, Floats, Ints, Keys, Records, prefixed, under, with_room
from w2v_stream.native.hashing import random_bits
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import (
    REGISTER,
    Lanes,
    as_rows,
    bits_above,
    blank,
    fold,
    load,
    padded,
    padded_copy,
    prefetch,
    store,
    totals,
)
from w2v_stream.native.maths import dot, lowest_bit, sigmoid, unit

f32 = np.float32
SCALE, BIAS = f32(9), f32(-6.8)
FADING = f32(0.35)  # the weight of each earlier item beside the one after it
NOISE_PUSH, CONTEXT_RATE = f32(1.5), f32(0.7)
FAINT = f32(0.04)  # smaller errors are not worth an update, and most noise items are far away already
# An item's sum of squared gradients starts at the first and stops at the second, so that old items can still move.
FIRST_SQUARES, MOST_SQUARES = f32(0.1), f32(400)
# Fetching noise items from memory would be the main cost. So an event moves only FRESH places on in the sequence of
# draws, and takes every STRIDE-th from there: most are in the cache, yet events close together share none.
FRESH, STRIDE = 4, 5
_AHEAD, _LOSS_EVERY = 4, 8


class Vectors(NamedTuple):
    rows: Records
    squares: Floats  # 0 for a row that has no vector yet


@kernel
def _initialise(vectors: Vectors, rows: Ints, keys: Keys, dim: int, seed: int) -> None:
    """Give those rows that have no vector a random one, which depends on their item's id and the seed alone."""
    for row in rows:
        if vectors.squares[row] == 0:
            lanes = vectors.rows[row]["lanes"]
            for at in range(dim):
                lanes[at] = np.int32(random_bits(keys[row] ^ np.uint64(seed), at))
            store(vectors.rows, row, unit(load(vectors.rows, row)))
            vectors.squares[row] = FIRST_SQUARES


@piece
def _prefetch(vectors: Vectors, row: int) -> None:
    prefetch(vectors.rows, row)
    prefetch(vectors.squares, row)


@piece
def _move(vectors: Vectors, row: int, gradient: Lanes, square: float, rate: f32) -> None:
    squares = vectors.squares[row] = min(vectors.squares[row] + square, MOST_SQUARES)
    store(vectors.rows, row, unit(load(vectors.rows, row) + gradient * (rate / np.sqrt(squares))))


@piece
def _chances(rows: Records, vector: Lanes, others: Ints, step: int, count: int, scratch: Floats) -> Lanes:
    """The model's chance that the vector belongs with each of `count` rows: every `step`-th of `others`, 16 at most."""
    for n in range(count):
        store(scratch, n * REGISTER, fold(vector * load(rows, others[n * step])))
    return sigmoid(totals(scratch, 0) * SCALE + BIAS)


@piece
def _repel(
    vectors: Vectors, context: Lanes, noise: Ints, row: int, last: int, rate: f32, scratch: Floats
) -> tuple[Lanes, float]:
    """Push every `STRIDE`-th noise item off the context. Return the context's gradient, and the likelihood."""
    gradient, likelihood, negatives = blank(vectors.rows, 0), 1.0, len(noise) // STRIDE
    for first in range(0, negatives, REGISTER):
        count = min(REGISTER, negatives - first)
        chances = _chances(vectors.rows, context, noise[first * STRIDE :], STRIDE, count, scratch)
        store(scratch, 0, chances)
        near = bits_above(chances, FAINT) & ((1 << count) - 1)
        while near:
            n = lowest_bit(near)
            near &= near - 1
            other, chance = noise[(first + n) * STRIDE], scratch[n]
            if other != row and other != last:
                likelihood *= 1 - chance
                gradient -= load(vectors.rows, other) * chance
                push = NOISE_PUSH * chance
                _move(vectors, other, context * -push, push * push, rate)
    return gradient, likelihood


@kernel
def train(
    vectors: Vectors, rows: Ints, windows: Ints, table: Records, negatives: int, rate: float, seed: int, now: int
) -> tuple[float, int]:
    """Learn events, the first of which has number `now`. Return the summed loss of a sample of them, and its size."""
    span = negatives * STRIDE if len(table) else 0
    noise = draws(table, seed, now * FRESH, (len(rows) + _AHEAD) * FRESH + span)
    scratch = np.zeros(REGISTER**2, f32)
    weights, errors = np.zeros(windows.shape[1], f32), np.zeros(windows.shape[1] + REGISTER, f32)
    loss, measured = 0.0, 0
    for at, row in enumerate(rows):
        soon = min(at + _AHEAD, len(rows) - 1)
        _prefetch(vectors, rows[soon])
        _prefetch(vectors, max(windows[soon, 0], 0))
        for n in range(1, FRESH + 1):
            _prefetch(vectors, noise[(at + _AHEAD) * FRESH + span - n])
        window = windows[at]
        if window[0] < 0 or window[0] == row:
            continue

        size, weight, weight_sum, context = 0, f32(1), f32(0), blank(vectors.rows, 0)
        while size < len(window) and window[size] >= 0:
            context += load(vectors.rows, window[size]) * weight
            weights[size], weight_sum, weight, size = weight, weight_sum + weight, weight * FADING, size + 1
        vector = load(vectors.rows, row)
        for first in range(0, size, REGISTER):
            count = min(REGISTER, size - first)
            store(errors, first, 1 - _chances(vectors.rows, vector, window[first:], 1, count, scratch))
        its_noise = noise[at * FRESH : at * FRESH + span]
        repulsion, likelihood = _repel(vectors, unit(context), its_noise, row, window[0], f32(rate), scratch)

        attraction = blank(vectors.rows, 0)
        for back in range(size):
            pull = weights[back] * errors[back]
            attraction += load(vectors.rows, window[back]) * pull
            gradient = vector * pull + repulsion * (weights[back] / weight_sum)
            _move(vectors, window[back], gradient, dot(gradient, gradient), f32(rate) * CONTEXT_RATE)
        _move(vectors, row, attraction, dot(attraction, attraction), f32(rate))
        if (now + at) % _LOSS_EVERY == 0:
            loss, measured = loss - np.log(likelihood * (1 - errors[0])), measured + 1
    return loss, measured


class SkipGram:
    """The vectors and their noise table."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self.matrix, self._squares = np.zeros((0, padded(settings.dim)), f32), np.zeros(0, f32)
        self.noise = Noise(settings.noise_exponent)
        self._extent = 0

    def grow(self, rows: Ints, keys: Keys) -> None:
        """Make room for all that `keys` has rows for, and start the vectors that `rows` lack."""
        self._extent = len(keys)
        self.matrix, self._squares = with_room(self.matrix, len(keys)), with_room(self._squares, len(keys))
        _initialise(self._vectors(), rows, keys, self._settings.dim, self._settings.seed)

    def job(self, rows: Ints, windows: Ints, now: int) -> Callable[[], tuple[float, int]]:
        """The work of learning these events. Jobs may run side by side, without locks: they seldom meet."""
        settings = self._settings
        constants = settings.negatives, settings.learning_rate, settings.seed
        return partial(train, self._vectors(), rows, windows, self.noise.table, *constants, now)

    def forget(self, rows: Ints) -> None:
        self.matrix[rows] = self._squares[rows] = 0

    def arrays(self) -> Arrays:
        vectors = {
            "vectors": self.matrix[: self._extent, : self._settings.dim],
            "squares": self._squares[: self._extent],
        }
        return vectors | prefixed("noise", self.noise.arrays())

    def restore(self, arrays: Arrays) -> None:
        self._extent, dim = arrays["vectors"].shape
        if dim != self._settings.dim:
            raise InputError(f"dim is {self._settings.dim}, but the stored model has {dim}")
        self.matrix, self._squares = padded_copy(arrays["vectors"]), arrays["squares"].copy()
        self.noise.restore(under("noise", arrays))

    def _vectors(self) -> Vectors:
        return Vectors(as_rows(self.matrix), self._squares)
