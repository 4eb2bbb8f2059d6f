"""Which row each item has, and how often it occurs."""

import numpy as np
import pyarrow as pa

from w2v_stream.errors import InputError
from w2v_stream.events.batch import Role
from w2v_stream.learning.journal import Journal
from w2v_stream.learning.restraint import EXCESS, STRAY
from w2v_stream.native.arrays import (
    Arrays,
    Floats,
    Ints,
    Keys,
    Longs,
    Mask,
    Records,
    Tags,
    from_bytes,
    prefixed,
    to_bytes,
    under,
    with_room,
)
from w2v_stream.native.arrow import buffers_of, from_stored, strings, to_arrow, to_stored
from w2v_stream.native.hashing import fingerprints
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.keytable import KeyTable
from w2v_stream.native.lanes import as_rows, load, prefetch, store
from w2v_stream.native.texts import Texts
from w2v_stream.retrieval.search import best
from w2v_stream.retrieval.signals import COUNTS, HALF_LIVES, counts_at, heat
from w2v_stream.retrieval.tokens import Kind, token_keys

TRENDING = 40
_FREE = np.iinfo(np.int64).max  # the `born` of a row without an item
_ADDED = as_rows(np.array([[1, 1, 1, 1], [0, 0, 0, 1]], np.float32))  # to the counts: by an event, and by a stray one


@piece
def _tally(counts: Records, row: int, role: int, now: int) -> bool:
    """Count an event, unless it is no sign of interest."""
    if role == Role.REJECTION or role == EXCESS:
        return False
    store(counts, row, counts_at(counts, row, now) + load(_ADDED, role == STRAY))
    counts[row]["stamp"] = now
    counts[row]["total"] += 1
    return True


@kernel
def _count_tokens(counts: Records, rows: Ints, now: int) -> None:
    for row in rows:
        _tally(counts, row, 0, now)


@kernel
def recount(counts: Records, rows: Ints, roles: Tags, now: int) -> None:
    """Count events as the learner did, for a replica, which is told what is served and trending."""
    for at, row in enumerate(rows):
        _tally(counts, row, roles[at], now + at + 1)


@kernel
def _count(counts: Records, served: Mask, trending: Ints, rows: Ints, roles: Tags, now: int, min_count: int) -> Ints:
    """Count events, and return the rows that are trending now: they were before, or were just counted."""
    for at, row in enumerate(rows):
        prefetch(counts, rows[min(at + 16, len(rows) - 1)])
        if _tally(counts, row, roles[at], now + at + 1):
            served[row] |= (counts[row]["total"] >= min_count) & (roles[at] != Role.QUERY)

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

    def __init__(self, max_items: int, min_count: int, journal: Journal | None = None) -> None:
        self.table = KeyTable(max_items)
        self._min_count, self._journal = min_count, journal or Journal()
        self.counts = np.zeros(0, COUNTS)
        self.served = np.zeros(0, np.bool_)
        self.kinds = np.zeros(0, np.uint8)
        self._given = np.zeros(0, np.bool_)  # served whatever its count: it came with a vector, or from the catalogue
        self.born = np.zeros(0, np.int64)  # the number of the event that brought the row's item
        self.trending = np.zeros(0, np.int32)
        self.evicted = 0
        self._texts = Texts(strings([]))

    def admit(self, ids: pa.LargeStringArray, now: int, kinds: Tags | None = None) -> Ints:
        """The rows of the ids, which are items unless `kinds` differs, as far as there is room for the new ones."""
        keys = fingerprints(ids)
        rows, firsts = self.table.assign(keys if kinds is None else token_keys(keys, kinds))
        if len(firsts):
            for name in ("counts", "served", "kinds", "_given", "born"):
                setattr(self, name, with_room(getattr(self, name), self.table.extent))
            new = rows[firsts]
            self._texts.set(new, ids.take(to_arrow(firsts)))
            self.born[new], self.kinds[new] = now + firsts, Kind.ITEM if kinds is None else kinds[firsts]
            self._journal.note_changed(new)
        return rows

    def give(self, rows: Ints, now: int) -> None:
        """Serve these rows from now on, with or without events."""
        self._given[rows] = self.served[rows] = True
        self.born[rows] = np.minimum(self.born[rows], now)
        self._journal.note_changed(rows)

    def given_keys(self) -> Keys:
        return self.table.keys[self._given[: self.table.extent]]

    def start_from(self, ids: pa.LargeStringArray, totals: Longs) -> None:
        """Fill an empty vocabulary, as if a steady stream had given these totals, and each item at least once."""
        if len(ids) > self.table.limit:
            raise InputError(f"max_items is {self.table.limit}, but there are vectors for {len(ids)} items")
        if ids.null_count or not np.diff(buffers_of(ids)[0]).all():
            raise InputError("a vector has no id")
        keys = fingerprints(ids)
        if len(again := np.flatnonzero(KeyTable(len(keys)).assign(keys)[0] != np.arange(len(keys)))):
            raise InputError(f"{ids[again[0]].as_py()!r} has two vectors")
        rows, seen = self.admit(ids, 0), np.maximum(totals, 1.0)
        self.counts["lanes"][rows] = np.outer(seen, np.minimum(HALF_LIVES / np.log(2) / seen.sum(), 1))
        self.counts["total"][rows] = totals
        self.give(rows, 0)
        self.trending = best(heat(self.counts, rows, 0), TRENDING)

    def served_after(self, keys: Keys, events: Longs) -> int:
        """How many items would be served if these distinct ones had so many more events, and none were evicted."""
        rows = self.table.find(keys)
        known = rows[rows >= 0]
        totals = self.counts["total"][known] + events[rows >= 0]
        promoted = np.count_nonzero(~self.served[known] & (totals >= self._min_count))
        return int(np.count_nonzero(self.served) + promoted + np.count_nonzero(events[rows < 0] >= self._min_count))

    def count(self, rows: Ints, roles: Tags, now: int) -> None:
        """Count the events from number `now` on."""
        waiting = rows[~self.served[rows]] if self._journal.is_open else rows[:0]
        self.trending = _count(self.counts, self.served, self.trending, rows, roles, now, self._min_count)
        self._journal.note_changed(waiting[self.served[waiting]])

    def count_tokens(self, rows: Ints, now: int) -> None:
        _count_tokens(self.counts, rows, now)
        self._journal.note_changed(rows)

    def log_counts(self, now: int) -> Floats:
        """log2 of each row's slowest-decaying count, -inf for a free row. Logarithms keep long-quiet items in order."""
        counts = self.counts[: self.table.extent]
        with np.errstate(divide="ignore"):
            logs: Floats = np.log2(counts["lanes"][:, -1]) - (now - counts["stamp"]).astype(np.float32) / HALF_LIVES[-1]
        return logs

    def evict(self, now: int) -> Ints:
        """Free the coldest rows, and return them. An item that waits for its first event counts as having had it."""
        logs = self.log_counts(now)
        waiting = np.flatnonzero(logs == -np.inf)
        logs[waiting] = (self.born[waiting] - now) / HALF_LIVES[-1]
        rows = self.table.release_lowest(logs)
        self._clear(rows)
        self.evicted += len(rows)
        return rows

    def remove(self, keys: Keys) -> Ints:
        """Free the rows of those items that have one, and return them."""
        rows = np.unique(self.table.find(keys))
        self.table.release(rows := rows[rows >= 0])
        self._clear(rows)
        return rows

    def _clear(self, rows: Ints) -> None:
        self.counts[rows], self.served[rows], self._given[rows], self.born[rows] = 0, False, False, _FREE
        self._texts.set(rows, strings([""] * len(rows)))
        self.trending = self.trending[self.served[self.trending]]
        self._journal.note_changed(rows)

    def ids(self, rows: Ints | None = None) -> pa.LargeStringArray:
        """The ids of these rows, or of all; empty for a free row."""
        return self._texts.all() if rows is None else self._texts.take(rows)

    def count_items(self) -> int:
        return int(np.count_nonzero((self.table.keys != 0) & (self.kinds[: self.table.extent] == Kind.ITEM)))

    def totals(self) -> dict[str, int]:
        extent = self.table.extent
        totals = (self.counts["total"][:extent] * (self.kinds[:extent] == Kind.ITEM)).tolist()
        return {id_: total for id_, total in zip(self.ids().to_pylist(), totals, strict=True) if total}

    def arrays(self) -> Arrays:
        return prefixed("ids", to_stored(self.ids())) | {
            "counts": to_bytes(self.counts[: self.table.extent]),
            "born": self.born[: self.table.extent],
            "kinds": self.kinds[: self.table.extent],
            "given": self._given[: self.table.extent],
            "trending": self.trending,
            "evicted": np.array([self.evicted]),
        }

    def restore(self, arrays: Arrays) -> None:
        ids = from_stored(under("ids", arrays))
        if len(ids) > self.table.limit:
            raise InputError(f"max_items is {self.table.limit}, but the stored model has rows for {len(ids)} items")
        self.counts, self.born = from_bytes(arrays["counts"], COUNTS), arrays["born"].copy()
        self.kinds, self._given = arrays["kinds"].copy(), arrays["given"].copy()
        self.served = ((self.counts["total"] >= self._min_count) & (self.kinds == Kind.ITEM)) | self._given
        self.trending, self.evicted = arrays["trending"].copy(), int(arrays["evicted"][0])
        self.table = KeyTable(self.table.limit, token_keys(fingerprints(ids), self.kinds) * (self.born != _FREE))
        self._texts = Texts(ids)
