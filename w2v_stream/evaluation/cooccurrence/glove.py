"""GloVe (Pennington, Socher and Manning 2014)."""

import numpy as np
from scipy.sparse import csr_array

from w2v_stream.native.arrays import Floats, Ints, Records, resized
from w2v_stream.native.hashing import random_below, random_bits
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import Lanes, as_rows, load, padded, prefetch, sqrt, store
from w2v_stream.native.maths import dot

CELL = np.dtype([("word", np.int32), ("context", np.int32), ("log_count", np.float32), ("weight", np.float32)])
FULL_WEIGHT = 30  # the count from which a cell has it; the paper's 100 is for billions of words
WEIGHT_POWER = 0.75
RATE = 0.25
_AHEAD = 8  # cells


class Glove:
    """Weighted least squares on the logarithms of the counts, by AdaGrad. A fit starts from where the last one ended.

    Token n has row 2n as a word and row 2n + 1 as a context. Its vector is their sum.
    """

    def __init__(self, dim: int, seed: int) -> None:
        self._dim, self._random = dim, np.random.default_rng(seed)
        self._vectors = np.zeros((0, padded(dim)), np.float32)
        self._squares = np.zeros_like(self._vectors)  # of the gradients so far
        self._biases = np.zeros((0, 2), np.float32)  # each with its squares

    def fit(self, counts: csr_array, passes: int) -> Floats:
        known, rows, dim = len(self._vectors), 2 * counts.shape[0], self._dim
        self._vectors, self._squares, self._biases = (
            resized(a, rows) for a in (self._vectors, self._squares, self._biases)
        )
        self._vectors[known:, :dim] = (self._random.random((rows - known, dim), np.float32) - 0.5) / dim
        weights = np.minimum(counts.data / FULL_WEIGHT, 1) ** WEIGHT_POWER
        cells = shuffled_cells(
            counts.indptr, counts.indices, np.log(counts.data), weights, int(self._random.integers(2**63))
        )
        for _ in range(passes):
            descend(cells, as_rows(self._vectors), as_rows(self._squares), self._biases, np.float32(RATE))
        is_met = np.diff(counts.indptr) > 0  # the others' vectors are still random
        return (self._vectors[::2, :dim] + self._vectors[1::2, :dim]) * is_met[:, None]  # type: ignore[no-any-return]


@kernel
def shuffled_cells(offsets: Ints, columns: Ints, log_counts: Floats, weights: Floats, seed: int) -> Records:
    cells = np.empty(len(columns), CELL)
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            cell = cells[random_below(random_bits(seed, at), at + 1)]
            cells[at] = cell
            cell["word"], cell["context"] = 2 * row, 2 * columns[at] + 1
            cell["log_count"], cell["weight"] = log_counts[at], weights[at]
    return cells


@piece
def _move(
    vectors: Records, squares: Records, biases: Floats, row: int, other: Lanes, error: float, rate: np.float32
) -> None:
    gradient = other * error
    total = load(squares, row) + gradient * gradient
    store(squares, row, total)
    store(vectors, row, load(vectors, row) - gradient * rate / sqrt(total + 1))
    biases[row, 1] += error * error
    biases[row, 0] -= error * rate / np.sqrt(biases[row, 1] + np.float32(1))


@kernel
def descend(cells: Records, vectors: Records, squares: Records, biases: Floats, rate: np.float32) -> None:
    """One step for each cell."""
    for at in range(len(cells)):
        cell, coming = cells[at], cells[min(at + _AHEAD, len(cells) - 1)]
        for row in (coming["word"], coming["context"]):
            prefetch(vectors, row)
            prefetch(squares, row)
        word, context = load(vectors, cell["word"]), load(vectors, cell["context"])
        guess = dot(word, context) + biases[cell["word"], 0] + biases[cell["context"], 0]
        error = cell["weight"] * (guess - cell["log_count"])
        _move(vectors, squares, biases, cell["word"], context, error, rate)
        _move(vectors, squares, biases, cell["context"], word, error, rate)
