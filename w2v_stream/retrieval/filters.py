"""Which rows a query may return."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TypedDict

import numpy as np

from w2v_stream.attributes import TRUE, says
from w2v_stream.errors import InputError
from w2v_stream.native.arrays import Ints, Mask
from w2v_stream.native.arrow import to_arrow
from w2v_stream.retrieval.asking import Id
from w2v_stream.retrieval.conditions import Column, Condition, Where, conditions_of
from w2v_stream.retrieval.items import Items

_CACHED_BYTES = 64 << 20


class Filters(TypedDict, total=False):
    """An item is returned only if it meets all of `where`, is in `allow`, and is not in `deny`. None sets no filter."""

    where: Where | None
    allow: Iterable[Id] | None
    deny: Iterable[Id] | None


class Sieve:
    """Finds the rows that meet a `where`, and remembers them. Threads may share it: at worst, work is done twice."""

    def __init__(self, items: Items, served: Mask) -> None:
        self._values, self._columns, self.is_shown = dict(items.columns), dict[str, Column](), served
        if "hidden" in self._values:
            is_hidden = says(self._values["hidden"], TRUE)
            self._values["hidden"], self.is_shown = to_arrow(is_hidden), served & ~is_hidden
        self.shown = np.flatnonzero(self.is_shown).astype(np.int32)
        self._cache, self._cached_bytes = dict[tuple[Condition, ...], Ints](), 0

    def rows(self, where: Where | None, among: Ints | None = None) -> Ints:
        """The rows that meet it, of all that are shown or of those given, whose number then sets the cost."""
        conditions = () if where is None else tuple(map(self._checked, conditions_of(where)))
        if among is None:
            return self._meeting(conditions)
        for condition in conditions:
            column = Column(self._values[condition.name].take(to_arrow(among)))
            among = among[column.meets(condition, np.arange(len(among), dtype=np.int32))]
        return among

    def _meeting(self, conditions: tuple[Condition, ...]) -> Ints:
        """Each step is remembered, so a new price range in a known market costs only that market's rows."""
        rows = self._cache.get(conditions) if conditions else self.shown
        if rows is None:
            rows = self._meeting(conditions[:-1])
            rows = rows[self._column(conditions[-1].name).meets(conditions[-1], rows)]
            size = rows.nbytes + 1000 + 16 * len(repr(conditions))
            if self._cached_bytes + size > _CACHED_BYTES:
                self._cache, self._cached_bytes = {}, 0
            self._cache[conditions], self._cached_bytes = rows, self._cached_bytes + size
        return rows

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = Column(self._values[name])
        return self._columns[name]

    def _checked(self, condition: Condition) -> Condition:
        if condition.name not in self._values:
            raise unknown_attribute(condition.name, list(self._values))
        if condition.ranges:
            self._column(condition.name).check(condition)
        return condition


def unknown_attribute(name: str, known: list[str]) -> InputError:
    likely = ", ".join(map(repr, get_close_matches(name[:100], known, 8, 0)))
    return InputError(f"unknown attribute {name[:100]!r}: " + (f"there is {likely}" if known else "the model has none"))
