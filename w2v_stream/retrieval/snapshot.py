"""A model at one moment, ready to answer."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from w2v_stream.errors import InputError, UnknownItemError
from w2v_stream.native.arrays import Arrays, Floats, Ints, Keys
from w2v_stream.native.hashing import fingerprints, fingerprints_of_few, text_buffers
from w2v_stream.native.keytable import find_rows, index_of
from w2v_stream.native.lanes import as_rows
from w2v_stream.retrieval import ranker
from w2v_stream.retrieval.evidence import HISTORY
from w2v_stream.retrieval.features import SIGNALS
from w2v_stream.retrieval.search import best, nearest
from w2v_stream.retrieval.signals import BUCKET, COUNTS, DIRECTORY, Signals, log_counts

Id = str | int
Results = list[tuple[str, float]]
NEIGHBOURS = 40


class Snapshot:
    """An immutable model, safe to share between threads. Results are pairs of (id, score), best first."""

    def __init__(self, ids: NDArray[Any], keys: Keys, dim: int, signals: Signals, weights: Floats) -> None:
        self._ids, self._dim, self._signals, self._weights = ids, dim, signals, as_rows(weights)
        self._index = index_of(np.where(signals.served, keys, np.uint64(0)))
        self._size = int(signals.served.sum())

    def __len__(self) -> int:
        return self._size

    def __contains__(self, item: Id) -> bool:
        return bool(self._rows([item])[0] >= 0)

    @property
    def events(self) -> int:
        return self._signals.now

    @cached_property
    def ids(self) -> list[str]:
        return self._ids[self._signals.served].tolist()  # type: ignore[no-any-return]

    @cached_property
    def vectors(self) -> Floats:
        vectors = self._signals.vectors["lanes"][:, : self._dim]
        if self._size < len(vectors):
            vectors = vectors[self._signals.served]
        vectors.flags.writeable = False
        return vectors

    def vector(self, item: Id) -> Floats:
        return self._signals.vectors["lanes"][self._row(item), : self._dim].copy()

    def similar(self, item: Id, k: int = 10) -> Results:
        row, signals = self._row(item), self._signals
        query, hidden = signals.vectors[row : row + 1], np.array([row], np.int32)
        return self._results(*nearest(signals.vectors, signals.served, query, self._checked(k), hidden))

    def recommend(self, session: Iterable[Id], k: int = 20, repeats: bool = False) -> Results:
        k, seen = self._checked(k), self._known(session)
        if not len(seen):
            return self.trending(k)
        hidden = seen[:0] if repeats else np.sort(seen)
        rows, features = ranker.candidates(self._signals, _history(seen), hidden, max(k, NEIGHBOURS))
        scores = ranker.score(self._weights, features)
        top = best(scores, k)
        return self._results(rows[top], scores[top])

    def trending(self, k: int = 20) -> Results:
        top = best(self._heat, self._checked(k))
        return self._results(top, np.exp2(self._heat[top]))

    def rank(self, candidates: Iterable[Id], session: Iterable[Id]) -> Results:
        ids = list(dict.fromkeys(_texts(candidates)))
        rows = self._rows(ids)
        scores = np.zeros(len(ids), np.float32)
        known = rows >= 0
        scores[known] = ranker.score(self._weights, self._features(rows[known], session))
        scores[~known] = scores[known].min(initial=0) - 1
        return [(ids[at], float(scores[at])) for at in np.argsort(-scores, kind="stable")]

    def explain(self, items: Iterable[Id], session: Iterable[Id]) -> list[dict[str, float]]:
        features = self._features(np.array([self._row(item) for item in _texts(items)], np.int32), session)
        scores, shares = ranker.score(self._weights, features), {}
        for signal, columns in SIGNALS.items():
            without = features.copy()
            without[:, columns] = 0
            shares[signal] = (scores - ranker.score(self._weights, without)).tolist()
        return [dict(zip(shares, values, strict=True)) for values in zip(*shares.values(), strict=True)]

    def warm_up(self) -> None:
        for item, _ in self.trending(1):
            self.similar(item)
            self.recommend([item])
            self.rank([item], [item])

    def arrays(self) -> Arrays:
        signals = self._signals
        text, offsets = text_buffers(pa.array(self._ids, pa.large_string()))
        return {
            "text": text[: offsets[-1]],
            "offsets": offsets,
            "shape": np.array([self._dim, signals.now]),
            "vectors": signals.vectors["lanes"],
            "served": signals.served,
            "counts": signals.counts.view(np.uint8),
            "directory": signals.directory.view(np.uint8),
            "buckets": signals.buckets.view(np.uint8),
            "trending": signals.trending,
            "weights": self._weights["lanes"],
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        arrays = {name: np.require(array, requirements="CAW") for name, array in arrays.items()}
        ids = pa.LargeStringArray.from_buffers(
            len(arrays["served"]), pa.py_buffer(arrays["offsets"]), pa.py_buffer(arrays["text"])
        )
        dim, now = arrays["shape"].tolist()
        signals = Signals(
            as_rows(arrays["vectors"]),
            arrays["served"],
            arrays["counts"].view(COUNTS),
            arrays["directory"].view(DIRECTORY),
            arrays["buckets"].view(BUCKET),
            arrays["trending"],
            now,
        )
        return cls(np.array(ids.to_pylist(), object), fingerprints(ids), dim, signals, arrays["weights"])

    @cached_property
    def _heat(self) -> Floats:
        return np.where(self._signals.served, log_counts(self._signals.counts, 1, self.events), np.float32(-np.inf))

    def _features(self, rows: Ints, session: Iterable[Id]) -> Floats:
        return ranker.features_of(self._signals, _history(self._known(session)), rows)

    def _rows(self, items: Iterable[Id]) -> Ints:
        return find_rows(self._index, fingerprints_of_few(_texts(items)))

    def _row(self, item: Id) -> int:
        (row,) = self._rows([item])
        if row < 0:
            raise UnknownItemError(str(item))
        return int(row)

    def _known(self, items: Iterable[Id]) -> Ints:
        rows = self._rows(items)
        return rows[rows >= 0]

    def _checked(self, k: int) -> int:
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"k must be a whole number from 1 up, not {k!r}")
        return min(int(k), self._size + 1)

    def _results(self, rows: Ints, scores: Floats) -> Results:
        return list(zip(self._ids[rows].tolist(), scores.tolist(), strict=True))


def _history(rows: Ints) -> Ints:
    return rows[: -HISTORY - 1 : -1].copy()


def _texts(items: Iterable[Id]) -> list[str]:
    if isinstance(items, str | bytes):
        raise InputError(f"expected a list of ids, not the single text {items!r}")
    return [str(item) for item in items]
