"""A model at one moment, ready to answer."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np

from w2v_stream.native.arrays import Arrays, Floats, Ints, from_bytes, to_bytes
from w2v_stream.native.lanes import as_rows, padded_copy
from w2v_stream.retrieval import affinity
from w2v_stream.retrieval.asking import Id, id_texts
from w2v_stream.retrieval.candidates import candidates
from w2v_stream.retrieval.evidence import HISTORY, gather
from w2v_stream.retrieval.features import SIGNALS, describe, session_vectors
from w2v_stream.retrieval.filters import Filters
from w2v_stream.retrieval.hottest import Hottest
from w2v_stream.retrieval.index import Index
from w2v_stream.retrieval.items import Items
from w2v_stream.retrieval.ranker import score
from w2v_stream.retrieval.search import best, best_listed, both
from w2v_stream.retrieval.signals import BUCKET, COUNTS, DIRECTORY, Signals, heat
from w2v_stream.retrieval.space import Results, Space
from w2v_stream.retrieval.textbook import Learnt, unit_rows
from w2v_stream.retrieval.tokens import Kind
from w2v_stream.retrieval.types import type_names

_LINKED, _NEAREST = 150, 40  # candidates from each source, or k if that is more
_MOST_LINKED = 4000  # a filter drops links after they are chosen, so more are chosen
_FEW = 300  # where no more items qualify, all are scored


class Snapshot(Space):
    """An immutable model, safe to share between threads. Results are pairs of (id, score), best first.

    Each query takes the `Filters` `where`, `allow` and `deny`, and gives k results whenever k items qualify.
    """

    def __init__(
        self,
        items: Items,
        dim: int,
        signals: Signals,
        weights: Floats,
        learnt: Learnt | None = None,
        index: Index | None = None,
    ) -> None:
        super().__init__(items, dim, signals, learnt, index)
        self._weights = as_rows(weights)

    def __repr__(self) -> str:
        return f"<Snapshot of {len(self):,} items after {self.events:,} events>"

    @property
    def events(self) -> int:
        """How many events the model had learnt."""
        return self._signals.now

    def recommend(
        self,
        session: Iterable[Id],
        k: int = 20,
        repeats: bool = False,
        *,
        exact: bool = False,
        **filters: Unpack[Filters],
    ) -> Results:
        """What is likeliest to come next in a session (oldest item first). With `repeats`, its own items may.

        Unknown items are passed over, and a session with no known item gets `trending`. With `exact`, no index is used.
        """
        return self.recommend_batch([session], k, repeats, exact=exact, **filters)[0]

    def recommend_batch(
        self,
        sessions: Iterable[Iterable[Id]],
        k: int = 20,
        repeats: bool = False,
        *,
        exact: bool = False,
        **filters: Unpack[Filters],
    ) -> list[Results]:
        """`recommend` for each session in turn. The filters are worked out once."""
        k, (rows, denied) = self._checked(k), self._scope(self._served[:0], **filters)
        return [
            self._recommend(_history(seen), k, rows, denied if repeats else both(seen, denied), exact)
            if len(seen) and len(rows)
            else self._trending(k, rows, denied)
            for seen in map(self._known, sessions)
        ]

    def trending(self, k: int = 20, **filters: Unpack[Filters]) -> Results:
        """The items with the highest recent share of all events, with those shares."""
        return self._trending(self._checked(k), *self._scope(self._served[:0], **filters))

    def rank(self, candidates: Iterable[Id], session: Iterable[Id], **filters: Unpack[Filters]) -> Results:
        """Order those of your own candidates that qualify, as `recommend` would. Unknown ones come last, as given."""
        ids = self._qualifying(list(dict.fromkeys(id_texts(candidates))), **filters)
        rows, scores = self._rows(ids), np.zeros(len(ids), np.float32)
        known = rows >= 0
        scores[known] = self._scores(rows[known], self._known(session))
        scores[~known] = scores.min(initial=0) - 1
        return [(ids[at], float(scores[at])) for at in np.argsort(-scores, kind="stable")]

    def explain(self, items: Iterable[Id], session: Iterable[Id]) -> list[dict[str, float]]:
        """For each item, how much lower its score for the session would be without each signal."""
        rows, seen = np.array([self._row(item) for item in id_texts(items)], np.int32), self._known(session)
        scores = self._scores(rows, seen)
        gains = [(scores - self._scores(rows, seen, without=signal)).tolist() for signal in SIGNALS]
        return [dict(zip(SIGNALS, of_item, strict=True)) for of_item in zip(*gains, strict=True)]

    def features(
        self, candidates: Iterable[Id], histories: Mapping[str, Iterable[Id]], user: Mapping[str, Any] | None = None
    ) -> dict[str, Floats]:
        """Columns of cosines for a ranker of your own, with a number for each candidate, or NaN where there is none.

        Under each history's name is the highest cosine to its mean in any one market. `last_long_click` is the cosine
        to the last known item of `long_clicked`. `user_type` is that of the candidate's type and the type of `user`.
        """
        items, units, rows = self._items, self._signals.vectors["lanes"], self._rows(candidates)
        known = dict(zip(affinity.history_names(histories), map(self._known, histories.values()), strict=True))
        known[affinity.LAST_LONG_CLICK] = known.get(affinity.LONG_CLICKED, rows[:0])[-1:]
        has = rows >= 0
        has[has] = self._sieve.is_shown[rows[has]]
        columns = {name: np.full(len(rows), np.nan, np.float32) for name in [*known, affinity.TYPE]}
        rows = rows[has]
        for name, seen in known.items():
            columns[name][has] = affinity.to_history(units[rows], units[seen], items.markets(seen))
        if user and (own := self._held([affinity.user_type(user, items.grouping)], Kind.USER_TYPE)[0]) >= 0:
            names = type_names(items.table(rows), items.grouping.item_type, items.grouping.buckets)
            types = self._held(names.to_pylist(), Kind.ITEM_TYPE)
            columns[affinity.TYPE][has] = np.where(types >= 0, units[types] @ units[own], np.nan)
        return columns

    def warm_up(self) -> None:
        """Do now what the first queries would have to: build the look-up tables, load the kernels, start the index."""
        for item, _ in self.trending(1):
            self.similar(item)
            self.recommend([item])
            self.rank([item], [item])
        self._index.start(len(self._sieve.shown))

    def arrays(self) -> Arrays:
        signals = self._signals
        return self._items.arrays() | {
            "events": np.array([signals.now]),
            "vectors": self._matrix,
            "served": signals.served,
            "counts": to_bytes(signals.counts),
            "directory": to_bytes(signals.directory),
            "links": to_bytes(signals.buckets),
            "trending": signals.trending,
            "weights": self._weights["lanes"],
            **({"output_vectors": self._learnt.outputs} if self._learnt else {}),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        vectors = arrays["vectors"]
        learnt = Learnt(vectors.copy(), arrays["output_vectors"].copy()) if "output_vectors" in arrays else None
        signals = Signals(
            unit_rows(vectors) if learnt or vectors.dtype == np.int8 else as_rows(padded_copy(vectors)),
            arrays["served"].copy(),
            from_bytes(arrays["counts"], COUNTS),
            from_bytes(arrays["directory"], DIRECTORY),
            from_bytes(arrays["links"], BUCKET),
            arrays["trending"].copy(),
            int(arrays["events"][0]),
        )
        return cls(Items.from_arrays(arrays), vectors.shape[1], signals, arrays["weights"].copy(), learnt)

    @cached_property
    def _shown_signals(self) -> Signals:
        return self._signals._replace(served=self._sieve.is_shown)

    @cached_property
    def _hottest(self) -> Hottest:
        return Hottest(self._signals.counts, self._sieve.shown, self.events)

    def _recommend(self, history: Ints, k: int, rows: Ints, barred: Ints, exact: bool) -> Results:
        signals, linked, nearby, among = self._shown_signals, max(k, _LINKED), max(k, _NEAREST), rows[:0]
        if rows is not self._sieve.shown:
            linked = max(linked, min(_MOST_LINKED, linked * len(self) // (len(rows) + 1)))
            nearby, among = max(nearby, _FEW * (len(rows) <= _FEW)), rows
        near, _ = self._index.nearest(rows, session_vectors(signals.vectors, history), nearby, barred, exact)
        given = np.concatenate([history, signals.trending, near])
        rows, features = candidates(signals, history, given, linked, barred, among)
        scores = score(self._weights, features)
        top = best(scores, k)
        return self._results(rows[top], scores[top])

    def _trending(self, k: int, rows: Ints, barred: Ints) -> Results:
        hottest = self._hottest
        if len(rows) > len(hottest.rows):
            found, shares = best_listed(hottest.rows, hottest.shares, k, rows, barred)
            if len(found) == k and shares[-1] > hottest.ceiling:
                return self._results(found, shares)
        return self._results(*best_listed(rows, heat(self._signals.counts, rows, self.events), k, rows, barred))

    def _qualifying(self, ids: list[str], where: Any = None, allow: Any = None, deny: Any = None) -> list[str]:
        """By id, since an unknown item may be allowed. It has no attributes to meet `where` with."""
        if allow is not None or deny is not None:
            wanted = set(id_texts(ids if allow is None else allow)) - set(id_texts(() if deny is None else deny))
            ids = [item for item in ids if item in wanted]
        if where is not None and where != {}:
            rows = self._held(ids)
            ids = self._items.texts(self._sieve.rows(where, rows[rows >= 0]))
        return self._items.not_withheld(ids)

    def _scores(self, rows: Ints, seen: Ints, without: str | None = None) -> Floats:
        if not len(seen):
            return heat(self._signals.counts, rows, self.events) * np.float32(without != "trending")
        history = _history(seen)
        features = describe(self._signals, history, gather(self._signals, history, len(rows)), rows)
        if without:
            features[:, SIGNALS[without]] = 0
        return score(self._weights, features)


def _history(rows: Ints) -> Ints:
    return rows[: -HISTORY - 1 : -1].copy()
