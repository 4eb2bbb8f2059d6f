"""The part of a snapshot that needs only vectors and attributes: look-ups, filters and nearest neighbours."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from w2v_stream.errors import InputError, UnknownItemError
from w2v_stream.native.arrays import Floats, Ints, Keys, Longs, Mask, Records, read_only
from w2v_stream.native.arrow import strings, to_arrow
from w2v_stream.native.hashing import fingerprints, fingerprints_of_few
from w2v_stream.native.keytable import find_rows, index_of
from w2v_stream.native.lanes import as_rows, padded_copy
from w2v_stream.retrieval.asking import Id, id_text, id_texts, one_or_more
from w2v_stream.retrieval.filters import Filters, Sieve
from w2v_stream.retrieval.index import Index
from w2v_stream.retrieval.items import Items
from w2v_stream.retrieval.search import both
from w2v_stream.retrieval.signals import Signals
from w2v_stream.retrieval.textbook import Learnt
from w2v_stream.retrieval.tokens import Kind, plain_queries, token_keys

Results = list[tuple[str, float]]
_NO_ROWS = np.zeros(0, np.int32)


class Space:
    """Hidden items are held like any other, and count in `len`, `in`, `ids` and `vectors`. No query returns them."""

    def __init__(self, items: Items, dim: int, signals: Signals, learnt: Learnt | None, index: Index | None) -> None:
        self._index = index or Index(signals.vectors)
        self._items, self._dim, self._signals, self._learnt = items, dim, signals, learnt
        self._served = np.flatnonzero(signals.served).astype(np.int32)

    def __len__(self) -> int:
        return len(self._served)

    def __contains__(self, item: object) -> bool:
        return bool(self._rows([id_text(item)])[0] >= 0)

    @cached_property
    def ids(self) -> list[str]:
        return self._items.ids.take(to_arrow(self._served)).to_pylist()  # type: ignore[no-any-return]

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

    def attributes(self, ids: Iterable[Id]) -> list[dict[str, Any]]:
        """The attributes that each item has. An unknown one has none."""
        return self._items.attributes_of(self._held(id_texts(ids)))

    def browse(self, start: int, stop: int) -> tuple[pa.LargeStringArray, pa.Table]:
        """The ids and the stored attributes of a slice of the items that queries may return, at that slice's cost."""
        rows = self._sieve.shown[start:stop]
        return self._items.subset(rows).ids, self._items.table(rows)

    def shows(self, keys: Keys) -> Mask:
        """Whether queries may return the items with these fingerprints."""
        rows = find_rows(self._slots, keys)
        shown = rows >= 0
        shown[shown] = self._sieve.is_shown[rows[shown]]
        return shown

    def vector(self, item: Id) -> Floats:
        return self._matrix[self._row(item)].copy()  # type: ignore[no-any-return]

    def similarity(self, a: Id, b: Id) -> float:
        """The cosine of two items' vectors."""
        units = self._signals.vectors["lanes"]
        return float(units[self._row(a)] @ units[self._row(b)])

    def similar(
        self,
        positive: Id | Iterable[Id] = (),
        k: int = 10,
        *,
        negative: Id | Iterable[Id] = (),
        exact: bool = False,
        **filters: Unpack[Filters],
    ) -> Results:
        """The items whose vectors are nearest to an item's, with their cosines.

        Given several, to the sum of their unit vectors less those of `negative`: `similar(["king", "woman"],
        negative="man")`. The items that are named never return. With `exact`, no index is used.
        """
        plus, minus = [*map(self._row, one_or_more(positive))], [*map(self._row, one_or_more(negative))]
        vectors = self._signals.vectors
        if len(plus) == 1 and not minus:
            query = vectors[plus[0] : plus[0] + 1]
        elif sorted(plus) == sorted(minus):
            raise InputError("name an item, or positive and negative items that do not cancel out")
        else:
            units = vectors["lanes"]
            total = units[plus].sum(axis=0, keepdims=True) - units[minus].sum(axis=0)
            query = as_rows(padded_copy(total / (np.linalg.norm(total) or 1)))
        rows, barred = self._scope(np.array(plus + minus, np.int32), **filters)
        return self._results(*self._index.nearest(rows, query, self._checked(k), barred, exact))

    def similar_batch(
        self, items: Iterable[Id], k: int = 10, *, exact: bool = False, **filters: Unpack[Filters]
    ) -> list[Results | None]:
        """`similar` for each item in turn, or None for an unknown one. The filters are worked out once."""
        k, (rows, denied), vectors = self._checked(k), self._scope(_NO_ROWS, **filters), self._signals.vectors
        own = self._rows(items)
        return [
            self._results(*self._index.nearest(rows, vectors[row : row + 1], k, both(own[at : at + 1], denied), exact))
            if row >= 0
            else None
            for at, row in enumerate(own.tolist())
        ]

    def wait_for_index(self, timeout: float | None = None) -> bool:
        """Build the search index now, if the catalogue is large. False if `timeout` seconds were not enough."""
        self._index.start(len(self._sieve.shown))
        return self._index.wait(timeout)

    def search(self, query: str, k: int = 10, *, exact: bool = False, **filters: Unpack[Filters]) -> Results:
        """The items nearest to a search query's vector, with their cosines. One that was never learnt finds none."""
        if not isinstance(query, str):
            raise InputError(f"a query is text, not {query!r}")
        k, (rows, barred), vectors = self._checked(k), self._scope(_NO_ROWS, **filters), self._signals.vectors
        (row,) = self._held(plain_queries(strings([query.encode(errors="replace").decode()])).to_pylist(), Kind.QUERY)
        return [] if row < 0 else self._results(*self._index.nearest(rows, vectors[row : row + 1], k, barred, exact))

    @property
    def _matrix(self) -> Floats:
        return self._learnt.inputs if self._learnt else self._signals.vectors["lanes"][:, : self._dim]

    @cached_property
    def _sieve(self) -> Sieve:
        return Sieve(self._items.columns, self._signals.served)

    @cached_property
    def _slots(self) -> Records:
        return index_of(fingerprints(self._items.ids) * self._signals.served)

    @cached_property
    def _unserved(self) -> tuple[Records, Ints]:
        """An index of the tokens and of the items that are not served yet, and their rows, with a last one of -1."""
        rows = np.flatnonzero(~self._signals.served & ~self._items.is_free)
        keys = token_keys(fingerprints(self._items.ids.take(to_arrow(rows))), self._items.kinds[rows])
        return index_of(keys), np.append(rows, -1).astype(np.int32)

    def _rows(self, items: Iterable[Id]) -> Ints:
        return find_rows(self._slots, fingerprints_of_few(id_texts(items)))

    def _held(self, texts: list[str], kind: Kind = Kind.ITEM) -> Ints:
        """Rows whether they are served or not."""
        (index, rows), keys = self._unserved, token_keys(fingerprints_of_few(texts), kind)
        return np.maximum(find_rows(self._slots, keys), rows[find_rows(index, keys)])

    def _row(self, item: Id) -> int:
        row: int = self._rows([item]).item()
        if row < 0:
            raise UnknownItemError(id_text(item))
        return row

    def _known(self, items: Iterable[Id]) -> Ints:
        rows = self._rows(items)
        return rows[rows >= 0]

    def _scope(self, barred: Ints, where: Any = None, allow: Any = None, deny: Any = None) -> tuple[Ints, Ints]:
        """The rows that a query may return, and those that it may not after all. Both ascend."""
        sieve, allowed = self._sieve, None if allow is None else np.unique(self._known(allow))
        rows = sieve.rows(where, None if allowed is None else allowed[sieve.is_shown[allowed]])
        return rows, both(barred, _NO_ROWS if deny is None else self._known(deny))

    def _checked(self, k: int) -> int:
        if (type(k) is not int and not isinstance(k, Integral)) or k < 1:
            raise InputError(f"k must be a whole number from 1 up, not {k!r}")
        return min(int(k), len(self) + 1)

    def _results(self, rows: Ints, scores: Floats) -> Results:
        return list(zip(self._items.texts(rows), scores.tolist(), strict=True))
