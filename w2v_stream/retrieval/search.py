"""Exact search for the best scores and the nearest vectors."""

from typing import NamedTuple

import numpy as np

from w2v_stream.native.arrays import Floats, Ints, Longs, Records
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import load, prefetch
from w2v_stream.native.maths import dot

_AHEAD = 12  # rows that are being fetched into the cache
_BLOCK = 128
_EXTRA, _ALMOST = 40, 1.4  # further cells that a query may read, and how much further away than the first


class Reach(NamedTuple):
    """An index finds a query's `depth` nearest vectors in `probes` cells, in the time that a scan takes for `cost`."""

    depth: int
    probes: int
    cost: float


def with_spares(count: int) -> int:
    """How many results to ask of an index, whose rough scores may put some of the best too low."""
    return count + count // 8 + 8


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
    for at, row in enumerate(among):
        prefetch(vectors, among[min(at + _AHEAD, len(among) - 1)])
        score = dot(target, load(vectors, row))
        if score > scores[0] and not is_among(row, hidden):
            _replace_worst(rows, scores, k, row, score)
    found = _sort_heap(rows, scores)
    return rows[:found], scores[:found]


@piece
def is_listed(row: int, distinct: Ints) -> bool:
    """`is_among` for ascending rows without repeats. Where few are left out, there are few places to look at."""
    left_out = distinct[-1] + 1 - len(distinct) if len(distinct) else 0
    return row >= 0 and is_among(row, distinct[max(0, row - left_out) : row + 1])


@kernel
def best_listed(given: Ints, values: Floats, k: int, among: Ints, hidden: Ints) -> tuple[Ints, Floats]:
    """The k `given` rows with the highest values, of those that are in `among` and not `hidden`."""
    rows, scores = _empty_heap(k)
    for at, row in enumerate(given):
        if values[at] > scores[0] and is_listed(row, among) and not is_among(row, hidden):
            _replace_worst(rows, scores, k, row, values[at])
    found = _sort_heap(rows, scores)
    return rows[:found], scores[:found]


@kernel
def nearest_cells(centroids: Records, query: Records, probes: int) -> tuple[Longs, Floats]:
    """An index's `probes` nearest cells, and any that are almost as near as the first, with their cosines.

    Those are many for a query that no centroid fits, as in a new market, whose items are scattered over them.
    """
    target, cosines, top, close = load(query, 0), np.empty(len(centroids), np.float32), np.float32(-1), 0
    for cell in range(len(centroids)):
        cosines[cell] = dot(target, load(centroids, cell))
        top = max(top, cosines[cell])
    floor = np.float32(1 - (1 - top) * _ALMOST)
    for cell in range(len(centroids)):
        close += cosines[cell] > floor
    chosen = best(cosines, min(max(close, probes), probes + _EXTRA))
    cells, kept = np.empty(len(chosen), np.int64), np.empty(len(chosen), np.float32)
    for at, cell in enumerate(chosen):
        cells[at], kept[at] = cell, cosines[cell]
    return cells, kept


@kernel
def refine(
    vectors: Records, among: Ints, query: Records, k: int, hidden: Ints, rough: Longs, unfiled: Ints
) -> tuple[Ints, Floats]:
    """`nearest`, of an index's `rough` results and its `unfiled` rows. It gives none if under k results qualify."""
    kept, count = np.empty(len(rough), np.int32), 0
    for row in rough:
        if is_listed(row, among) and not is_among(row, hidden) and not is_among(row, unfiled):
            prefetch(vectors, row)
            kept[count] = row
            count += 1
            if count == 2 * k + 8:
                break
    if count < k:
        return kept[:0], np.empty(0, np.float32)
    rows, scores = _empty_heap(k)
    target = load(query, 0)
    for row in kept[:count]:
        score = dot(target, load(vectors, row))
        if score > scores[0]:
            _replace_worst(rows, scores, k, row, score)
    for at, row in enumerate(unfiled):
        prefetch(vectors, unfiled[min(at + _AHEAD, len(unfiled) - 1)])
        score = dot(target, load(vectors, row))
        if score > scores[0] and is_listed(row, among) and not is_among(row, hidden):
            _replace_worst(rows, scores, k, row, score)
    found = _sort_heap(rows, scores)
    return rows[:found], scores[:found]


@kernel
def keep_best(heaps: Floats, queries: Records, vectors: Records) -> None:
    """Add these vectors' scores to a heap of the best for each query. Each block is read while it is in the cache."""
    rows = np.zeros(heaps.shape[1], np.int32)
    for start in range(0, len(vectors), _BLOCK):
        for at in range(len(queries)):
            target, heap = load(queries, at), heaps[at]
            for row in range(start, min(start + _BLOCK, len(vectors))):
                score = dot(target, load(vectors, row))
                if score > heap[0]:
                    _replace_worst(rows, heap, len(heap), row, score)


def both(rows: Ints, others: Ints) -> Ints:
    """The rows of two lists, ascending."""
    joined = np.concatenate([rows, others]) if len(others) else rows.copy()
    joined.sort()
    return joined
