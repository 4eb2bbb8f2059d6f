"""Exact search for the best scores and the nearest vectors."""

import numpy as np

from w2v_stream.native.arrays import Floats, Ints, Records
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import load
from w2v_stream.native.maths import dot


@piece
def _replace_worst(rows: Ints, scores: Floats, size: int, row: int, score: float) -> None:
    """Put an entry in place of the root of a heap that has its lowest score first."""
    at = 0
    while 2 * at + 1 < size:
        left, right = 2 * at + 1, min(2 * at + 2, size - 1)
        child = right if scores[right] < scores[left] else left
        if scores[child] >= score:
            break
        rows[at], scores[at] = rows[child], scores[child]
        at = child
    rows[at], scores[at] = row, score


@piece
def _sort_heap(rows: Ints, scores: Floats) -> int:
    """Order a heap best first, and return how many of its places were filled."""
    filled = len(rows)
    for last in range(len(rows) - 1, -1, -1):
        row, score = rows[0], scores[0]
        _replace_worst(rows, scores, last, rows[last], scores[last])
        rows[last], scores[last] = row, score
        filled -= score == -np.inf
    return filled


@kernel
def _empty_heap(k: int) -> tuple[Ints, Floats]:
    rows, scores = np.empty(k, np.int32), np.empty(k, np.float32)
    scores[:] = -np.inf
    return rows, scores


@kernel
def best(scores: Floats, k: int) -> Ints:
    """The positions of the k highest scores above -inf, best first. k is at least 1."""
    positions, kept = _empty_heap(k)
    for at in range(len(scores)):
        if scores[at] > kept[0]:
            _replace_worst(positions, kept, k, at, scores[at])
    return positions[: _sort_heap(positions, kept)]


@piece
def bracket(scores: Floats, k: int) -> tuple[np.float32, np.float32]:
    """Two close bounds on the k-th highest of scores between 1e-7 and 10. Counting is quicker here than a heap."""
    low, high = np.float32(1e-7), np.float32(10)
    for _ in range(9):
        middle, above = np.sqrt(low * high), np.int32(0)
        for at in range(len(scores)):
            above = np.int32(above + (scores[at] > middle))
        low, high = (middle, high) if above > k else (low, middle)
    return low, high


@piece
def is_among(row: int, ascending: Ints) -> bool:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < row else (low, middle)
    return low < len(ascending) and ascending[low] == row


@kernel
def nearest(vectors: Records, among: Ints, query: Records, k: int, hidden: Ints) -> tuple[Ints, Floats]:
    """The k of `among` with the highest dot product with `query[0]`, best first. `hidden` is ascending."""
    rows, scores = _empty_heap(k)
    target = load(query, 0)
    for row in among:
        score = dot(target, load(vectors, row))
        if score > scores[0] and not is_among(row, hidden):
            _replace_worst(rows, scores, k, row, score)
    found = _sort_heap(rows, scores)
    return rows[:found], scores[:found]
