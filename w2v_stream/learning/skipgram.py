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
from w2v_stream.learning.alias import draws
from w2v_stream.learning.lessons import Lessons
from w2v_stream.learning.markets import Markets, local_draws
from w2v_stream.learning.noise import Noise
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.native.arrays import Arrays, Floats, Ints, Keys, Longs, Mask, Records, prefixed, under, with_room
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
_SHARE = 4096  # the lessons that a thread takes at a time; with fewer, threads keep taking rows from each other


class Vectors(NamedTuple):
    rows: Records
    squares: Floats  # 0 for a row that has not begun to learn


@kernel
def _initialise(vectors: Vectors, rows: Ints, keys: Keys, dim: int, seed: int, trust: float) -> None:
    """Start rows from a random direction, which depends on their item's id and the seed alone, plus their cold vector.

    Cold vectors are much alike. Without the random part, a market would collapse to a point and stay there.
    """
    for row in rows:
        if vectors.squares[row] == 0:
            lanes, cold = vectors.rows[row]["lanes"], load(vectors.rows, row)
            for at in range(dim):
                lanes[at] = np.int32(random_bits(keys[row] ^ np.uint64(seed), at))
            store(vectors.rows, row, unit(unit(load(vectors.rows, row)) + cold * trust))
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
    vectors: Vectors,
    context: Lanes,
    noise: Ints,
    step: int,
    pair: tuple[int, int],
    weight: f32,
    rate: f32,
    scratch: Floats,
) -> tuple[Lanes, float]:
    """Push every `step`-th noise item off the context, but for the `pair` that is being learnt.

    Return the context's gradient, and the likelihood.
    """
    gradient, likelihood, negatives = blank(vectors.rows, 0), 1.0, len(noise) // step
    for first in range(0, negatives, REGISTER):
        count = min(REGISTER, negatives - first)
        chances = _chances(vectors.rows, context, noise[first * step :], step, count, scratch)
        store(scratch, 0, chances)
        near = bits_above(chances, FAINT) & ((1 << count) - 1)
        while near:
            n = lowest_bit(near)
            near &= near - 1
            other, error = noise[(first + n) * step], weight * scratch[n]
            if other != pair[0] and other != pair[1]:
                likelihood *= 1 - scratch[n]
                gradient -= load(vectors.rows, other) * error
                push = NOISE_PUSH * error
                _move(vectors, other, context * -push, push * push, rate)
    return gradient, likelihood


@kernel
def train(vectors: Vectors, lessons: Lessons, noise: Ints, local: Ints, negatives: int, rate: f32) -> tuple[float, int]:
    """Learn lessons against a stretch of `noise`, and each against its own row of `local` noise items, if it has one.

    Return the summed loss of a sample of them, and its size.
    """
    rows, windows, span = lessons.rows, lessons.windows, negatives * STRIDE
    scratch = np.zeros(REGISTER**2, f32)
    weights, errors = np.zeros(windows.shape[1], f32), np.zeros(windows.shape[1] + REGISTER, f32)
    loss, measured = 0.0, 0
    for at, row in enumerate(rows):
        soon = min(at + _AHEAD, len(rows) - 1)
        _prefetch(vectors, rows[soon])
        _prefetch(vectors, windows[soon, 0])
        for n in range(1, FRESH + 1):
            _prefetch(vectors, noise[(at + _AHEAD) * FRESH + span - n])
        for other in local[soon]:
            _prefetch(vectors, other)

        window, strength, label = windows[at], abs(lessons.weights[at]), f32(lessons.weights[at] > 0)
        size, weight, weight_sum, context = 0, f32(1), f32(0), blank(vectors.rows, 0)
        while size < len(window) and window[size] >= 0:
            context += load(vectors.rows, window[size]) * weight
            weights[size], weight_sum, weight, size = weight, weight_sum + weight, weight * FADING, size + 1
        vector, context = load(vectors.rows, row), unit(context)
        for first in range(0, size, REGISTER):
            count = min(REGISTER, size - first)
            store(errors, first, label - _chances(vectors.rows, vector, window[first:], 1, count, scratch))

        pair, its_noise = (row, window[0]), noise[at * FRESH : at * FRESH + span * (label > 0)]
        repulsion, likelihood = _repel(vectors, context, its_noise, STRIDE, pair, strength, rate, scratch)
        if label and local.shape[1] and local[at, 0] >= 0:
            repulsion += _repel(vectors, context, local[at], 1, pair, strength, rate, scratch)[0]

        attraction = blank(vectors.rows, 0)
        for back in range(size):
            pull = strength * weights[back] * errors[back]
            attraction += load(vectors.rows, window[back]) * pull
            gradient = vector * pull + repulsion * (weights[back] / weight_sum)
            _move(vectors, window[back], gradient, dot(gradient, gradient), rate * CONTEXT_RATE)
        _move(vectors, row, attraction, dot(attraction, attraction), rate)
        if at % _LOSS_EVERY == 0:
            loss, measured = loss - np.log(likelihood * (1 - abs(errors[0]))), measured + 1
    return loss, measured


class SkipGram:
    """The vectors and their noise tables."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self.matrix, self._squares = np.zeros((0, padded(settings.dim)), f32), np.zeros(0, f32)
        self.noise = Noise(settings.noise_exponent)
        self._extent = self._lessons = 0
        self._trust = 0.0  # in the cold vectors, beside a random one

    def grow(self, rows: Ints, keys: Keys) -> None:
        """Make room for all that `keys` has rows for, and start the vectors that `rows` lack."""
        self._extent = len(keys)
        self.matrix, self._squares = with_room(self.matrix, len(keys)), with_room(self._squares, len(keys))
        _initialise(self.vectors(), rows, keys, self._settings.dim, self._settings.seed, self._trust)

    def is_taught(self) -> Mask:
        """For each row, whether a lesson has moved it."""
        return self._squares[: self._extent] > FIRST_SQUARES

    def point(self, rows: Longs, directions: Floats) -> None:
        """Give rows that have no events these directions as their cold vectors, where they are not zeros."""
        lengths = np.sqrt(np.einsum("ij,ij->i", directions, directions))
        is_found, self._trust = lengths > 0, min(2.0, self._lessons / self._extent / 25)  # early on, they know little
        self.matrix[rows[is_found]], self._squares[rows[is_found]] = directions[is_found] / lengths[is_found, None], 0

    def jobs(self, lessons: Lessons) -> list[Callable[[], tuple[float, int]]]:
        """The work of learning these lessons. Jobs may run side by side, without locks: they seldom meet."""
        count, first = len(lessons.rows), self._lessons
        self._lessons += count
        share = _SHARE if self._settings.workers > 1 else max(count, 1)
        parts = ((lessons.part(slice(at, at + share)), first + at) for at in range(0, count, share))
        return [partial(self._train, *part, self.noise.table, self.noise.markets) for part in parts]

    def forget(self, rows: Ints) -> None:
        self.matrix[rows] = self._squares[rows] = 0

    def arrays(self) -> Arrays:
        vectors = {
            "vectors": self.matrix[: self._extent, : self._settings.dim],
            "squares": self._squares[: self._extent],
            "lessons": np.array([self._lessons]),
            "trust": np.array([self._trust]),
        }
        return vectors | prefixed("noise", self.noise.arrays())

    def restore(self, arrays: Arrays) -> None:
        self._extent, dim = arrays["vectors"].shape
        if dim != self._settings.dim:
            raise InputError(f"dim is {self._settings.dim}, but the stored model has {dim}")
        self.matrix, self._squares = padded_copy(arrays["vectors"]), arrays["squares"].copy()
        self._lessons, self._trust = int(arrays["lessons"][0]), float(arrays["trust"][0])
        self.noise.restore(under("noise", arrays))

    def vectors(self) -> Vectors:
        return Vectors(as_rows(self.matrix), self._squares)

    def _train(self, lessons: Lessons, first: int, table: Records, markets: Markets) -> tuple[float, int]:
        settings = self._settings
        negatives = settings.negatives if len(table) else 0
        noise = draws(table, settings.seed, first * FRESH, (len(lessons.rows) + _AHEAD) * FRESH + negatives * STRIDE)
        local = local_draws(
            markets, lessons.rows, settings.market_negatives * bool(len(markets.members)), settings.seed, first
        )
        return train(self.vectors(), lessons, noise, local, negatives, f32(settings.learning_rate))
