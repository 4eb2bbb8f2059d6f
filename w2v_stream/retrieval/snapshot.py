"""A model at one moment, ready to answer."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Integral, Real
from typing import Self

import numpy as np

from w2v_stream.errors import InputError, UnknownItemError
from w2v_stream.native.arrays import (
    Arrays,
    Floats,
    Ints,
    Longs,
    Records,
    from_bytes,
    read_only,
    to_bytes,
)
from w2v_stream.native.arrow import buffers_of, to_arrow
from w2v_stream.native.hashing import fingerprints, fingerprints_of_few
from w2v_stream.native.keytable import find_rows, index_of
from w2v_stream.native.lanes import as_rows, padded_copy
from w2v_stream.retrieval.candidates import candidates
from w2v_stream.retrieval.evidence import HISTORY, gather
from w2v_stream.retrieval.features import SIGNALS, describe, session_vectors
from w2v_stream.retrieval.items import Items
from w2v_stream.retrieval.ranker import score
from w2v_stream.retrieval.search import best, nearest
from w2v_stream.retrieval.signals import BUCKET, COUNTS, DIRECTORY, Signals, heat
from w2v_stream.retrieval.textbook import Learnt, unit_rows

Id = str | int
Results = list[tuple[str, float]]
_LINKED, _NEAREST = 150, 40  # candidates from each source, or k if that is more


class Snapshot:
    """An immutable model, safe to share between threads. Results are pairs of (id, score), best first."""

    def __init__(self, items: Items, dim: int, signals: Signals, weights: Floats, learnt: Learnt | None = None) -> None:
        self._items, self._learnt, ids = items, learnt, items.ids
        self._ids, self._dim, self._signals, self._weights = ids, dim, signals, as_rows(weights)
        self._offsets, text = buffers_of(ids)
        self._text = text.data
        self._served = np.flatnonzero(signals.served).astype(np.int32)

    def __len__(self) -> int:
        return len(self._served)

    def __contains__(self, item: Id) -> bool:
        return bool(self._rows([item])[0] >= 0)

    def __repr__(self) -> str:
        return f"<Snapshot of {len(self):,} items after {self.events:,} events>"

    @property
    def events(self) -> int:
        """How many events the model had learnt."""
        return self._signals.now

    @cached_property
    def ids(self) -> list[str]:
        return self._ids.take(to_arrow(self._served)).to_pylist()  # type: ignore[no-any-return]

    @cached_property
    def vectors(self) -> Floats:
        """One row for each of `ids`; read-only. The recommender's have unit length, and word2vec's are as learnt."""
        return read_only(self._matrix if len(self) == len(self._matrix) else self._matrix[self._served])

    @cached_property
    def counts(self) -> Longs:
        """How many events were learnt of each of `ids`; read-only."""
        return read_only(self._signals.counts["total"][self._served])

    @property
    def output_vectors(self) -> Floats:
        """word2vec's second matrix: a row for each of `ids`, or for each inner node of a Huffman tree; read-only.

        The recommender has one matrix, which serves as both.
        """
        return read_only(self._learnt.outputs) if self._learnt else self.vectors

    def vector(self, item: Id) -> Floats:
        return self._matrix[self._row(item)].copy()  # type: ignore[no-any-return]

    def similarity(self, a: Id, b: Id) -> float:
        """The cosine of two items' vectors."""
        units = self._signals.vectors["lanes"]
        return float(units[self._row(a)] @ units[self._row(b)])

    def similar(self, positive: Id | Iterable[Id] = (), k: int = 10, *, negative: Id | Iterable[Id] = ()) -> Results:
        """The items whose vectors are nearest to an item's, with their cosines.

        Given several, to the sum of their unit vectors less those of `negative`: `similar(["king", "woman"],
        negative="man")`. The items that are named never return.
        """
        plus, minus = ([self._row(item) for item in _one_or_more(items)] for items in (positive, negative))
        signals, units = self._signals, self._signals.vectors["lanes"]
        if len(plus) == 1 and not minus:
            query = signals.vectors[plus[0] : plus[0] + 1]
        elif sorted(plus) == sorted(minus):
            raise InputError("name an item, or positive and negative items that do not cancel out")
        else:
            total = units[plus].sum(axis=0, keepdims=True) - units[minus].sum(axis=0)
            query = as_rows(padded_copy(total / (np.linalg.norm(total) or 1)))
        hidden = np.array(sorted(plus + minus), np.int32)
        return self._results(*nearest(signals.vectors, signals.served, query, self._checked(k), hidden))

    def recommend(self, session: Iterable[Id], k: int = 20, repeats: bool = False) -> Results:
        """What is likeliest to come next in a session (oldest item first). With `repeats`, its own items may.

        Unknown items are passed over, and a session with no known item gets `trending`.
        """
        k, seen, signals = self._checked(k), self._known(session), self._signals
        if not len(seen):
            return self.trending(k)
        history, hidden = _history(seen), seen[:0] if repeats else np.sort(seen)
        heading = session_vectors(signals.vectors, history)
        near, _ = nearest(signals.vectors, signals.served, heading, max(k, _NEAREST), hidden)
        given = np.concatenate([history, signals.trending, near])
        rows, features = candidates(signals, history, given, max(k, _LINKED), hidden)
        return self._best(rows, score(self._weights, features), k)

    def trending(self, k: int = 20) -> Results:
        """The items with the highest recent share of all events, with those shares."""
        return self._best(self._served, self._heat, self._checked(k))

    def rank(self, candidates: Iterable[Id], session: Iterable[Id]) -> Results:
        """Order your own candidates as `recommend` would. Unknown ones come last, in the order given."""
        ids = list(dict.fromkeys(_texts(candidates)))
        rows, scores = self._rows(ids), np.zeros(len(ids), np.float32)
        known = rows >= 0
        scores[known] = self._scores(rows[known], self._known(session))
        scores[~known] = scores.min(initial=0) - 1
        return [(ids[at], float(scores[at])) for at in np.argsort(-scores, kind="stable")]

    def explain(self, items: Iterable[Id], session: Iterable[Id]) -> list[dict[str, float]]:
        """For each item, how much lower its score for the session would be without each signal."""
        rows, seen = np.array([self._row(item) for item in _texts(items)], np.int32), self._known(session)
        scores = self._scores(rows, seen)
        gains = [(scores - self._scores(rows, seen, without=signal)).tolist() for signal in SIGNALS]
        return [dict(zip(SIGNALS, of_item, strict=True)) for of_item in zip(*gains, strict=True)]

    def warm_up(self) -> None:
        """Do now what the first queries would have to: build the look-up tables and load the kernels."""
        for item, _ in self.trending(1):
            self.similar(item)
            self.recommend([item])
            self.rank([item], [item])

    def arrays(self) -> Arrays:
        signals = self._signals
        return self._items.arrays() | {
            "events": np.array([signals.now]),
            "vectors": self._matrix,
            "served": signals.served,
            "counts": to_bytes(signals.counts),
            "directory": to_bytes(signals.directory),
            "buckets": to_bytes(signals.buckets),
            "trending": signals.trending,
            "weights": self._weights["lanes"],
            **({"output_vectors": self._learnt.outputs} if self._learnt else {}),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        vectors = arrays["vectors"]
        learnt = Learnt(vectors.copy(), arrays["output_vectors"].copy()) if "output_vectors" in arrays else None
        signals = Signals(
            unit_rows(vectors) if learnt else as_rows(padded_copy(vectors)),
            arrays["served"].copy(),
            from_bytes(arrays["counts"], COUNTS),
            from_bytes(arrays["directory"], DIRECTORY),
            from_bytes(arrays["buckets"], BUCKET),
            arrays["trending"].copy(),
            int(arrays["events"][0]),
        )
        return cls(Items.from_arrays(arrays), vectors.shape[1], signals, arrays["weights"].copy(), learnt)

    @property
    def _matrix(self) -> Floats:
        return self._learnt.inputs if self._learnt else self._signals.vectors["lanes"][:, : self._dim]

    @cached_property
    def _index(self) -> Records:
        return index_of(fingerprints(self._ids) * self._signals.served)

    @cached_property
    def _heat(self) -> Floats:
        return heat(self._signals.counts, self._served, self.events)

    def _scores(self, rows: Ints, seen: Ints, without: str | None = None) -> Floats:
        if not len(seen):
            return heat(self._signals.counts, rows, self.events) * np.float32(without != "trending")
        history = _history(seen)
        features = describe(self._signals, history, gather(self._signals, history, len(rows)), rows)
        if without:
            features[:, SIGNALS[without]] = 0
        return score(self._weights, features)

    def _rows(self, items: Iterable[Id]) -> Ints:
        return find_rows(self._index, fingerprints_of_few(_texts(items)))

    def _row(self, item: Id) -> int:
        (row,) = self._rows([item])
        if row < 0:
            raise UnknownItemError(_text(item))
        return int(row)

    def _known(self, items: Iterable[Id]) -> Ints:
        rows = self._rows(items)
        return rows[rows >= 0]

    def _checked(self, k: int) -> int:
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a whole number from 1 up, not {k!r}")
        return min(int(k), len(self) + 1)

    def _best(self, rows: Ints, scores: Floats, k: int) -> Results:
        top = best(scores, k)
        return self._results(rows[top], scores[top])

    def _results(self, rows: Ints, scores: Floats) -> Results:
        spans = zip(self._offsets[rows].tolist(), self._offsets[1:][rows].tolist(), scores.tolist(), strict=True)
        return [(str(self._text[start:stop], "utf-8"), score) for start, stop, score in spans]


def _history(rows: Ints) -> Ints:
    return rows[: -HISTORY - 1 : -1].copy()


def _one_or_more(items: Id | Iterable[Id]) -> Iterable[Id]:
    return items if isinstance(items, Iterable) and not isinstance(items, str | bytes) else [_text(items)]


def _texts(items: Iterable[Id]) -> list[str]:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise InputError(f"expected a list of ids, not {items!r}")
    return [item if type(item) is str else _text(item) for item in items]


def _text(item: object) -> str:
    """42 and 42.0 are the id "42", as they are in events."""
    if isinstance(item, Real) and item % 1 == 0:
        return str(int(float(item)) if not isinstance(item, Integral) else item)
    if isinstance(item, list | tuple | set | dict):
        raise InputError(f"expected an id, not a {type(item).__name__}")
    return str(item)
