"""Ids and attributes that follow deltas. Arrow's tables cannot change, so recent rows lie over the settled ones."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from w2v_stream.attributes import column_in, rows_of, table_of
from w2v_stream.live.rows import Ascending
from w2v_stream.native.arrays import Ints, Keys, Mask, with_room
from w2v_stream.native.keytable import RowIndex
from w2v_stream.native.texts import Texts
from w2v_stream.retrieval.conditions import Condition
from w2v_stream.retrieval.filters import Sieve
from w2v_stream.retrieval.items import Items
from w2v_stream.retrieval.types import codes


class Layer(NamedTuple):
    table: pa.Table
    sieve: Sieve


def _layer(table: pa.Table) -> Layer:
    columns = {name: column_in(table, name) for name in table.column_names}
    return Layer(table_of(columns, len(table)), Sieve(columns, np.ones(len(table), np.bool_)))


def _stacked(tables: list[pa.Table]) -> pa.Table:
    joined = pa.concat_tables(tables)
    return joined if joined.num_columns else table_of({}, sum(map(len, tables)))


class Attributes(NamedTuple):
    """Immutable. `rows` ascend, and are those of `recent`."""

    settled: Layer
    recent: Layer
    rows: Ints

    @staticmethod
    def of(table: pa.Table) -> "Attributes":
        return Attributes(_layer(table), _layer(table.slice(0, 0)), np.zeros(0, np.int32))

    def places(self, rows: Ints) -> Ints:
        """Each row's place in `recent`, or -1."""
        places = np.searchsorted(self.rows, rows).astype(np.int32)
        places[np.append(self.rows, -2)[places] != rows] = -1
        return places

    def table(self, rows: Ints) -> pa.Table:
        places = self.places(rows)
        is_recent = places >= 0
        parts = [rows_of(self.settled.table, rows[~is_recent]), rows_of(self.recent.table, places[is_recent])]
        order = np.where(is_recent, len(parts[0]) + np.cumsum(is_recent), np.cumsum(~is_recent)) - 1
        return rows_of(_stacked(parts), order)

    def changed(self, rows: Ints, table: pa.Table, extent: int) -> "Attributes":
        """Recent rows settle when they are many: at the square root, the two layers' costs per row balance."""
        kept = np.flatnonzero(~np.isin(self.rows, rows)).astype(np.int32)
        merged = np.concatenate([self.rows[kept], rows])
        order = np.argsort(merged, kind="stable").astype(np.int32)
        recent = rows_of(_stacked([rows_of(self.recent.table, kept), table]), order)
        changed = Attributes(self.settled, _layer(recent), merged[order])
        if len(merged) > 16 * math.isqrt(extent):
            changed = Attributes.of(changed.table(np.arange(extent, dtype=np.int32)))
            changed.settled.sieve.warm_like(self.settled.sieve)
        return changed


class LiveItems(Items):
    """The members that cover all rows cost a pass over them after each delta. No query uses those."""

    def __init__(self, items: Items) -> None:
        self.grouping, self.kinds, self.layers = items.grouping, items.kinds, Attributes.of(items.attributes)
        self._texts, self._all_kinds = Texts(items.ids), items.kinds
        self._withheld_keys = RowIndex(items.withheld)

    @cached_property
    def ids(self) -> pa.LargeStringArray:
        return self._texts.all()

    @cached_property
    def columns(self) -> dict[str, pa.Array]:  # type: ignore[override]
        table = self.table(np.arange(len(self.kinds), dtype=np.int32))
        return {name: column_in(table, name) for name in table.column_names}

    @cached_property
    def withheld(self) -> Keys:  # type: ignore[override]
        return self._withheld_keys.keys()

    def texts(self, rows: Ints) -> list[str]:
        return self._texts.few(rows)

    def subset(self, rows: Ints) -> Items:
        return Items(self._texts.take(rows), self.kinds[rows])

    def table(self, rows: Ints) -> pa.Table:
        return self.layers.table(rows)

    def markets(self, rows: Ints) -> Ints:
        return codes(self.table(rows), self.grouping.market, self.grouping.buckets)

    def update(self, rows: Ints, items: Items, layers: Attributes, released: Keys, extent: int) -> None:
        self._all_kinds = with_room(self._all_kinds, extent)
        self.kinds, self.layers = self._all_kinds[:extent], layers
        self.kinds[rows] = items.kinds
        self._texts.set(rows, items.ids)
        self._withheld_keys.remove(released)
        self._withheld_keys.put(items.withheld, np.zeros(len(items.withheld), np.int32))
        for name in ("ids", "columns", "withheld"):
            vars(self).pop(name, None)


class LiveSieve(Sieve):
    """What the settled layer has worked out outlasts deltas. Only the merging with the recent one is done anew."""

    def __init__(self, layers: Attributes, served: Mask) -> None:
        super().__init__({}, served & layers.settled.sieve.is_shown)
        self._layers, self._mask, self._ascending = layers, self.is_shown, Ascending(self.is_shown)
        self.shown, self._is_recent = self._ascending.rows, np.zeros(len(served), np.bool_)

    def update(self, layers: Attributes, rows: Ints, is_shown: Mask, extent: int) -> None:
        self._mask, self._is_recent = with_room(self._mask, extent), with_room(self._is_recent, extent)
        flipped, self._mask[rows] = rows[self._mask[rows] != is_shown], is_shown
        self._ascending.update(self._mask[:extent], flipped)
        self._is_recent[self._layers.rows] = False
        self._is_recent[layers.rows] = True
        self._layers, self.is_shown, self.shown = layers, self._mask[:extent], self._ascending.rows
        self._cache, self._cached_bytes = {}, 0

    def _check(self, conditions: tuple[Condition, ...]) -> None:
        self._layers.settled.sieve._check(conditions)

    def _among(self, conditions: tuple[Condition, ...], rows: Ints) -> Ints:
        places = np.arange(len(rows), dtype=np.int32)
        return rows[_layer(self._layers.table(rows)).sieve._among(conditions, places)] if conditions else rows

    def _find(self, conditions: tuple[Condition, ...]) -> Ints:
        settled = self._layers.settled.sieve._meeting(conditions)
        settled = settled[self.is_shown.take(settled) > self._is_recent.take(settled)]
        recent = self._layers.rows[self._layers.recent.sieve._meeting(conditions)]
        recent = recent[self.is_shown[recent]]
        return np.insert(settled, np.searchsorted(settled, recent), recent)
