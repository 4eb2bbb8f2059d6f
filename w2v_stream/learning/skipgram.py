"""The recommender's vectors: skip-gram with negative sampling on the unit sphere."""

import numpy as np

from w2v_stream.learning.noise import draw
from w2v_stream.native.arrays import Floats, Ints, Keys, Records
from w2v_stream.native.hashing import random_bits
from w2v_stream.native.jit import kernel
from w2v_stream.native.lanes import REGISTER, blank, load, prefetch, store
from w2v_stream.native.maths import dot, sigmoid, unit

SCALE, BIAS = np.float32(10), np.float32(-5.5)
RATE, FIRST_SQUARE = np.float32(0.4), np.float32(0.1)


@kernel
def initialise(vectors: Records, squares: Floats, rows: Ints, keys: Keys, dim: int, seed: int) -> None:
    """A random direction that depends on the item's id and the seed alone."""
    for row in rows:
        lanes = vectors[row]["lanes"]
        for at in range(dim):
            lanes[at] = np.int32(random_bits(keys[row] ^ np.uint64(seed), at))
        store(vectors, row, unit(load(vectors, row)))
        squares[row] = FIRST_SQUARE


@kernel
def train(
    vectors: Records, squares: Floats, rows: Ints, windows: Ints, noise: Records, negatives: int, seed: int, now: int
) -> tuple[float, int]:
    negatives = negatives if len(noise) else 0
    others = np.zeros(negatives + windows.shape[1], np.int64)
    pulls = np.zeros(len(others) + REGISTER, np.float32)
    loss, measured = 0.0, 0
    for at, row in enumerate(rows):
        if windows[at, 0] < 0 or windows[at, 0] == row:
            continue
        for n in range(negatives):
            others[n] = draw(noise, random_bits(seed, (now + at) * negatives + n))
            prefetch(vectors, others[n])
        count = negatives
        for earlier in windows[at]:
            others[count] = earlier
            count += earlier >= 0
        vector = load(vectors, row)
        for n in range(count):
            pulls[n] = dot(vector, load(vectors, others[n]))
        for n in range(0, count, REGISTER):
            store(pulls, n, 0 - sigmoid(load(pulls, n) * SCALE + BIAS))
        loss -= np.log(-pulls[negatives])
        measured += 1
        weight = np.float32(1)
        for n in range(negatives, count):
            pulls[n] = weight * (1 + pulls[n])
            weight *= np.float32(0.7)
        gradient = blank(vectors, 0)
        for n in range(count):
            pull, other = pulls[n], others[n]
            if abs(pull) > 0.02 and other != row:
                partner = load(vectors, other)
                gradient += partner * pull
                squares[other] += pull * pull
                store(vectors, other, unit(partner + vector * (RATE * pull / np.sqrt(squares[other]))))
        squares[row] += dot(gradient, gradient)
        store(vectors, row, unit(vector + gradient * (RATE / np.sqrt(squares[row]))))
    return loss, measured
