"""How many cells a query must read, as measured against exact answers on the catalogue itself."""

from collections.abc import Generator

import numpy as np

from w2v_stream.native.arrays import Floats, Longs, Records
from w2v_stream.native.lanes import as_rows
from w2v_stream.retrieval.index_cells import Cells, chunks
from w2v_stream.retrieval.search import Reach, keep_best, with_spares

# Ten results and the item itself; the candidates of `recommend`; and two depths for filters. Each with its queries.
_DEPTHS = {12: 512, 64: 128, 256: 64, 1024: 32}
_RECALL = 0.96  # that the queries must show, less two standard errors
_PER_RESULT = 40  # what faiss takes for each result, in vectors read
_CHUNK = 1 << 15


def measure(cells: Cells, vectors: Records) -> Generator[None, None, list[Reach]]:
    """The fewest probes for each depth, as far as they cost under half of a scan."""
    matrix, rng = vectors["lanes"][: len(cells)], np.random.default_rng(int(cells.churn))
    reaches, probes = list[Reach](), 1
    for depth, count in _DEPTHS.items():
        queries = matrix[rng.integers(len(matrix), size=8 * count)]
        queries = queries[queries.any(axis=1)][:count]
        if not len(queries):
            break
        floors = yield from _lowest_of_best(as_rows(queries), vectors[: len(matrix)], depth)
        while True:
            cost = cells.cost(as_rows(queries), _more(probes)) + _PER_RESULT * depth
            if cost > len(matrix) / 2 or probes > len(matrix):
                return reaches
            recalls = []
            for query, floor in zip(queries, floors, strict=True):
                recalls.append(
                    _recall(matrix, query, cells.search(as_rows(query[None]), with_spares(depth), probes), floor, depth)
                )
                yield
            if np.mean(recalls) - 2 * np.std(recalls) / len(recalls) ** 0.5 >= _RECALL:
                break
            probes = _more(probes)
        reaches.append(Reach(depth, _more(probes), cost))  # a margin, for luck and for drift
    return reaches


def _more(probes: int) -> int:
    return probes + 1 + probes // 3


def _recall(matrix: Floats, query: Floats, found: Longs, floor: float, depth: int) -> float:
    """By score, so that any of several equal vectors will do. The query's own row earns nothing."""
    hits = np.count_nonzero(matrix[found[(found >= 0) & (found < len(matrix))]] @ query >= floor - 1e-6)
    return max(0, min(int(hits), depth) - 1) / (depth - 1)


def _lowest_of_best(queries: Records, vectors: Records, depth: int) -> Generator[None, None, Floats]:
    heaps = np.full((len(queries), depth), -np.inf, np.float32)
    for part in chunks(len(vectors), size=_CHUNK):
        keep_best(heaps, queries, vectors[part])
        yield
    return heaps[:, 0]
