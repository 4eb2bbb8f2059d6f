"""Vectors filed by their nearest centroid, at a byte a number: faiss's `IVF,SQ8`.

Slow work is written as generators that pause every few milliseconds, so that the thread that runs it can be stopped.
"""

import math
import threading
from collections.abc import Iterator
from functools import cache

import faiss
import numpy as np
from faiss import swig_ptr

from w2v_stream.native.arrays import Floats, Ints, Longs, Records
from w2v_stream.native.lanes import as_rows, padded_copy
from w2v_stream.retrieval.search import nearest_cells

Steps = Iterator[None]
_ROUNDS, _SAMPLES_PER_CELL = 6, 32  # of k-means
_CHUNK = 2048
_ROOM = 1.1  # for a cell to grow before faiss doubles its memory


class Cells:
    """One thread trains and files. Any may `note` and `search`."""

    def __init__(self, width: int) -> None:
        self.unfiled: Ints = np.zeros(0, np.int32)  # ascending rows whose vectors changed since they were filed
        self.churn = 0.0  # rows filed since training; one that stayed in its cell counts for little
        self._noted = self.unfiled  # those of them that `catch_up` has not taken yet
        self._centroids, self._lock = faiss.IndexFlatIP(width), threading.Lock()
        self._size = self._count = 0

    def __len__(self) -> int:
        return self._size

    def build(self, matrix: Floats) -> Steps:
        yield from self._train(matrix)  # whose memory the cells then take over
        cells, sizes = list[Ints](), np.zeros(self._count, np.int64)
        for part in chunks(self._size):
            cells.append(self._cells_of(matrix[part]).astype(np.int32))
            sizes += np.bincount(cells[-1], minlength=self._count)
            yield
        for cell, size in enumerate(sizes.tolist()):
            self._index.invlists.resize(cell, int(size * _ROOM))
            self._index.invlists.resize(cell, 0)
        for part, found in zip(chunks(self._size), cells, strict=True):
            self._append(matrix[part], found.astype(np.int64))
            yield

    def note(self, rows: Ints) -> None:
        with self._lock:
            self._noted, self.unfiled = _union(self._noted, rows), _union(self.unfiled, rows)

    def take_noted(self) -> Ints:
        with self._lock:
            rows, self._noted = self._noted, self._noted[:0]
        return rows

    def file(self, matrix: Floats, rows: Ints) -> Steps:
        """File anew the rows that `take_noted` gave."""
        known, end = rows[rows < self._size].astype(np.int64), int(rows.max(initial=-1)) + 1
        for part in chunks(len(known)):
            self._move(matrix[known[part]], known[part])
            yield
        for part in chunks(end, self._size):
            self._append(matrix[part], self._cells_of(matrix[part]))
            self._size, self.churn = part.stop, self.churn + part.stop - part.start
            yield
        with self._lock:
            self.unfiled = self._noted

    def search(self, query: Records, count: int, probes: int) -> Longs:
        """About the nearest rows to `query[0]`, best first, filled up with -1. faiss's own wrapper is slower."""
        cells, cosines = nearest_cells(self._centres, query, probes)
        scores, rows = np.empty(count, np.float32), np.empty(count, np.int64)
        given = swig_ptr(cells), swig_ptr(cosines), swig_ptr(scores), swig_ptr(rows), False, _probing(len(cells))
        with self._lock:
            self._index.search_preassigned_c(1, swig_ptr(query["lanes"]), count, *given)
        return rows

    def cost(self, queries: Records, probes: int) -> float:
        """How many centroids and vectors a query reads on average."""
        sizes = np.array(list(map(self._index.invlists.list_size, range(self._count))))
        read = [sizes[nearest_cells(self._centres, query, probes)[0]].sum() for query in queries[:, None]]
        return self._count + float(np.mean(read))

    def _train(self, matrix: Floats) -> Steps:
        used, rng = np.flatnonzero(matrix.any(axis=1)), np.random.default_rng(0)
        count, width = max(1, round(2 * math.sqrt(len(used)))), matrix.shape[1]
        sample = matrix[rng.choice(used if len(used) else 1, count * _SAMPLES_PER_CELL)]
        yield from self._cluster(sample, count)
        # Vectors of zeros, as in rows not yet used, get a last cell that no query is near.
        self._centroids.add(np.zeros((1, width), np.float32))
        self._count = count + 1
        self._centres = as_rows(padded_copy(self._centroids.reconstruct_n(0, self._count)))
        kind, metric = faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_INNER_PRODUCT
        # Codes of whole vectors: those of residuals would be clipped for any vector that strays from the centroids.
        self._index = faiss.IndexIVFScalarQuantizer(self._centroids, width, self._count, kind, metric, False)
        self._index.sq.rangestat_arg = 0.1  # widens the range of the codes, for drift
        self._index.train(sample[: 2 * _CHUNK])
        self._index.make_direct_map()
        self._size = int(used.max(initial=0)) + 1

    def _cluster(self, sample: Floats, count: int) -> Steps:
        """Spherical k-means. faiss's own cannot be stopped."""
        self._centroids.add(sample[:count])
        for _ in range(_ROUNDS):
            sums = sample[:count] * np.float32(1e-3)  # so that an empty cell starts over
            for part in chunks(len(sample)):
                np.add.at(sums, self._centroids.assign(sample[part], 1)[:, 0], sample[part])
                yield
            faiss.normalize_L2(sums)
            self._centroids.reset()
            self._centroids.add(sums)

    def _cells_of(self, vectors: Floats) -> Longs:
        cells: Longs = self._centroids.assign(vectors, 1).ravel()
        cells[~vectors.any(axis=1)] = self._count - 1
        return cells

    def _append(self, vectors: Floats, cells: Longs) -> None:
        with self._lock:
            self._index.add_core(len(cells), swig_ptr(vectors), None, swig_ptr(cells))

    def _move(self, vectors: Floats, rows: Longs) -> None:
        """faiss's `update_vectors` in its parts, so that queries wait only for the last."""
        index, cells = self._index, self._cells_of(vectors)
        codes = np.zeros((len(rows), index.code_size), np.uint8)
        index.encode_vectors(len(rows), swig_ptr(vectors), swig_ptr(cells), swig_ptr(codes))
        before = faiss.rev_swig_ptr(index.direct_map.array.data(), self._size)[rows] >> 32
        self.churn += np.count_nonzero(before != cells) + len(rows) / 32
        with self._lock:
            index.direct_map.update_codes(index.invlists, len(rows), swig_ptr(rows), swig_ptr(cells), swig_ptr(codes))


@cache
def _probing(cells: int) -> object:
    return faiss.SearchParametersIVF(nprobe=cells)


def chunks(stop: int, start: int = 0, size: int = _CHUNK) -> Iterator[slice]:
    return (slice(at, min(at + size, stop)) for at in range(start, stop, size))


def _union(ascending: Ints, rows: Ints) -> Ints:
    """`np.union1d` hashes, which is many times slower."""
    merged = np.sort(np.concatenate([ascending, rows], dtype=np.int32))
    return merged.compress(np.diff(merged, prepend=-1) != 0)
