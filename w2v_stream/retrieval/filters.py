"""Which rows a query may return."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import TypedDict

import numpy as np
import pyarrow as pa

from w2v_stream.attributes import TRUE, says
from w2v_stream.errors import InputError
from w2v_stream.native.arrays import Ints, Mask
from w2v_stream.native.arrow import to_arrow
from w2v_stream.retrieval.asking import Id
from w2v_stream.retrieval.conditions import Column, Condition, Where, conditions_of

_CACHED_BYTES, _WARMED = 64 << 20, 32


class Filters(TypedDict, total=False):
    """An item is returned only if it meets all of `where`, is in `allow`, and is not in `deny`. None sets no filter."""

    where: Where | None
    allow: Iterable[Id] | None
    deny: Iterable[Id] | None


class Sieve:
    """Finds the rows that meet a `where`, and remembers them. Threads may share it: at worst, work is done twice."""

    def __init__(self, columns: Mapping[str, pa.Array], served: Mask) -> None:
        self._values, self._columns, self.is_shown = dict(columns), dict[str, Column](), served
        if "hidden" in self._values:
            is_hidden = says(self._values["hidden"], TRUE)
            self._values["hidden"], self.is_shown = to_arrow(is_hidden), served & ~is_hidden
        self.shown = np.flatnonzero(self.is_shown).astype(np.int32)
        self._cache, self._cached_bytes = dict[tuple[Condition, ...], Ints](), 0

    def rows(self, where: Where | None, among: Ints | None = None) -> Ints:
        """The rows that meet it, of all that are shown or of those given, whose number then sets the cost."""
        self._check(conditions := () if where is None else conditions_of(where))
        return self._meeting(conditions) if among is None else self._among(conditions, among)

    def warm_like(self, other: "Sieve") -> None:
        """Work out now what another sieve has been asked, so that no query waits for it."""
        for conditions in list(other._cache)[-_WARMED:]:
            self._meeting(conditions)

    def _among(self, conditions: tuple[Condition, ...], rows: Ints) -> Ints:
        for condition in conditions:
            column = Column(self._values[condition.name].take(to_arrow(rows)))
            rows = rows[column.meets(condition, np.arange(len(rows), dtype=np.int32))]
        return rows

    def _find(self, conditions: tuple[Condition, ...]) -> Ints:
        """Each step is remembered, so a new price range in a known market costs only that market's rows."""
        rows = self._meeting(conditions[:-1])
        return rows[self._column(conditions[-1].name).meets(conditions[-1], rows)]

    def _meeting(self, conditions: tuple[Condition, ...]) -> Ints:
        rows = self._cache.get(conditions) if conditions else self.shown
        if rows is None:
            rows = self._find(conditions)
            size = rows.nbytes + 1000 + 16 * len(repr(conditions))
            if self._cached_bytes + size > _CACHED_BYTES:
                self._cache, self._cached_bytes = {}, 0
            self._cache[conditions], self._cached_bytes = rows, self._cached_bytes + size
        return rows

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = Column(self._values[name])
        return self._columns[name]

    def _check(self, conditions: tuple[Condition, ...]) -> None:
        for condition in conditions:
            if condition.name not in self._values:
                raise unknown_attribute(condition.name, list(self._values))
            if condition.ranges:
                self._column(condition.name).check(condition)


def unknown_attribute(name: str, known: list[str]) -> InputError:
    likely = ", ".join(map(repr, get_close_matches(name[:100], known, 8, 0)))
    return InputError(f"unknown attribute {name[:100]!r}: " + (f"there is {likely}" if known else "the model has none"))
