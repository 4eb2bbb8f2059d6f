"""Which row each item has, and how often it occurs."""

import numpy as np
import pyarrow as pa

from w2v_stream.errors import InputError
from w2v_stream.native.arrays import (
    Arrays,
    Floats,
    Ints,
    Keys,
    Longs,
    Mask,
    Records,
    from_bytes,
    prefixed,
    to_bytes,
    under,
    with_room,
)
from w2v_stream.native.arrow import buffers_of, from_stored, strings, to_arrow, to_stored
from w2v_stream.native.hashing import fingerprints
from w2v_stream.native.jit import kernel
from w2v_stream.native.keytable import KeyTable
from w2v_stream.native.lanes import prefetch, store
from w2v_stream.retrieval.search import best
from w2v_stream.retrieval.signals import COUNTS, HALF_LIVES, counts_at, heat

TRENDING = 40
_FREE = np.iinfo(np.int64).max  # the `born` of a row without an item
_GIVEN = -1  # the `born` of an item that the model started from


@kernel
def _count(counts: Records, served: Mask, trending: Ints, rows: Ints, now: int, min_count: int) -> Ints:
    """Count events, and return the rows that are trending now: they were before, or were just counted."""
    for at, row in enumerate(rows):
        prefetch(counts, rows[min(at + 16, len(rows) - 1)])
        store(counts, row, counts_at(counts, row, now + at + 1) + 1)
        counts[row]["stamp"] = now + at + 1
        counts[row]["total"] += 1
        served[row] |= counts[row]["total"] >= min_count

    contenders, size = np.empty(len(trending) + len(rows), np.int32), 0
    for row in trending:
        contenders[size] = row
        size += served[row] & (counts[row]["stamp"] <= now)
    for at, row in enumerate(rows):
        contenders[size] = row
        size += served[row] & (counts[row]["stamp"] == now + at + 1)
    hottest = best(heat(counts, contenders[:size], now + len(rows)), TRENDING)
    for at in range(len(hottest)):
        hottest[at] = contenders[hottest[at]]
    return hottest


class Vocabulary:
    """An item has a row and learns from its first event on, so counts towards `min_count` carry across batches."""

    def __init__(self, max_items: int, min_count: int) -> None:
        self.table = KeyTable(max_items)
        self._min_count = min_count
        self.counts = np.zeros(0, COUNTS)
        self.served = np.zeros(0, np.bool_)
        self.born = np.zeros(0, np.int64)  # the number of the event that brought the row's item
        self.trending = np.zeros(0, np.int32)
        self.evicted = 0
        self._texts = _Texts(strings([]))

    def admit(self, ids: pa.LargeStringArray, keys: Keys, now: int) -> Ints:
        """The ids' rows, as far as there is room for the new ones."""
        rows, firsts = self.table.assign(keys)
        if len(firsts):
            arrays = self.counts, self.served, self.born
            self.counts, self.served, self.born = (with_room(array, self.table.extent) for array in arrays)
            self._texts.set(rows[firsts], ids.take(to_arrow(firsts)))
            self.born[rows[firsts]] = now + firsts
        return rows

    def start_from(self, ids: pa.LargeStringArray, totals: Longs) -> None:
        """Fill an empty vocabulary, as if a steady stream had given these totals, and each item at least once."""
        if len(ids) > self.table.limit:
            raise InputError(f"max_items is {self.table.limit}, but there are vectors for {len(ids)} items")
        if ids.null_count or not np.diff(buffers_of(ids)[0]).all():
            raise InputError("a vector has no id")
        keys = fingerprints(ids)
        if len(again := np.flatnonzero(KeyTable(len(keys)).assign(keys)[0] != np.arange(len(keys)))):
            raise InputError(f"{ids[again[0]].as_py()!r} has two vectors")
        rows, seen = self.admit(ids, keys, 0), np.maximum(totals, 1.0)
        self.counts["lanes"][rows] = np.outer(seen, np.minimum(HALF_LIVES / np.log(2) / seen.sum(), 1))
        self.counts["total"][rows], self.served[rows], self.born[rows] = totals, True, _GIVEN
        self.trending = best(heat(self.counts, rows, 0), TRENDING)

    def served_after(self, keys: Keys, events: Longs) -> int:
        """How many items would be served if these distinct ones had so many more events, and none were evicted."""
        rows = self.table.find(keys)
        known = rows[rows >= 0]
        totals = self.counts["total"][known] + events[rows >= 0]
        promoted = np.count_nonzero(~self.served[known] & (totals >= self._min_count))
        return int(np.count_nonzero(self.served) + promoted + np.count_nonzero(events[rows < 0] >= self._min_count))

    def count(self, rows: Ints, now: int) -> None:
        self.trending = _count(self.counts, self.served, self.trending, rows, now, self._min_count)

    def log_counts(self, now: int) -> Floats:
        """log2 of each row's slowest-decaying count, -inf for a free row. Logarithms keep long-quiet items in order."""
        counts = self.counts[: self.table.extent]
        with np.errstate(divide="ignore"):
            logs: Floats = np.log2(counts["lanes"][:, -1]) - (now - counts["stamp"]).astype(np.float32) / HALF_LIVES[-1]
        return logs

    def evict(self, now: int) -> Ints:
        """Free the coldest rows, and return them."""
        rows = self.table.release_lowest(self.log_counts(now))
        self.counts[rows], self.served[rows], self.born[rows] = 0, False, _FREE
        self._texts.set(rows, strings([""] * len(rows)))
        self.trending = self.trending[self.served[self.trending]]
        self.evicted += len(rows)
        return rows

    def ids(self) -> pa.LargeStringArray:
        """Each row's id; empty for a free row."""
        return self._texts.all()

    def totals(self) -> dict[str, int]:
        totals = self.counts["total"][: self.table.extent].tolist()
        return {id_: total for id_, total in zip(self.ids().to_pylist(), totals, strict=True) if total}

    def arrays(self) -> Arrays:
        return prefixed("ids", to_stored(self.ids())) | {
            "counts": to_bytes(self.counts[: self.table.extent]),
            "born": self.born[: self.table.extent],
            "trending": self.trending,
            "evicted": np.array([self.evicted]),
        }

    def restore(self, arrays: Arrays) -> None:
        ids = from_stored(under("ids", arrays))
        if len(ids) > self.table.limit:
            raise InputError(f"max_items is {self.table.limit}, but the stored model has rows for {len(ids)} items")
        self.counts, self.born = from_bytes(arrays["counts"], COUNTS), arrays["born"].copy()
        self.served = (self.counts["total"] >= self._min_count) | (self.born == _GIVEN)
        self.trending, self.evicted = arrays["trending"].copy(), int(arrays["evicted"][0])
        self.table = KeyTable(self.table.limit, np.where(self.born == _FREE, np.uint64(0), fingerprints(ids)))
        self._texts = _Texts(ids)


class _Texts:
    """A text for each row, without a Python object for each: changes pile up until they are asked for, or are many."""

    def __init__(self, texts: pa.LargeStringArray) -> None:
        self._texts = texts
        self._changes: list[tuple[Ints, pa.LargeStringArray]] = []
        self._pending = 0

    def set(self, rows: Ints, texts: pa.LargeStringArray) -> None:
        self._changes.append((rows, texts))
        self._pending += len(rows) + 64  # a small change still takes memory
        if self._pending > max(100_000, len(self._texts)):
            self.all()

    def all(self) -> pa.LargeStringArray:
        if self._changes:
            rows, texts = zip(*self._changes, strict=True)
            changed, kept = np.concatenate(rows), len(self._texts)
            positions = np.arange(max(kept, changed.max() + 1))
            positions[changed] = kept + np.arange(len(changed))  # of a row's changes, NumPy keeps the last
            self._texts = pa.concat_arrays([self._texts, *texts]).take(to_arrow(positions))
            self._changes, self._pending = [], 0
        return self._texts
