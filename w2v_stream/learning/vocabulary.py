"""Which row each item has, and how often it occurs."""

import numpy as np
import pyarrow as pa

from w2v_stream.native.arrays import Arrays, Floats, Ints, Keys, Longs, Mask, Records, resized, with_room
from w2v_stream.native.hashing import fingerprints, text_buffers
from w2v_stream.native.jit import kernel
from w2v_stream.native.keytable import KeyTable
from w2v_stream.native.lanes import prefetch, store
from w2v_stream.retrieval.signals import COUNTS, HALF_LIVES, counts_at, log_counts

FREE = np.iinfo(np.int64).max  # the `born` of a row without an item


@kernel
def _count(counts: Records, served: Mask, rows: Ints, now: int, min_count: int) -> None:
    for at, row in enumerate(rows):
        prefetch(counts, rows[min(at + 8, len(rows) - 1)])
        store(counts, row, counts_at(counts, row, now + at + 1) + 1)
        counts[row]["stamp"] = now + at + 1
        counts[row]["total"] += 1
        served[row] = counts[row]["total"] >= min_count


class Vocabulary:
    def __init__(self, max_items: int, min_count: int) -> None:
        self.table = KeyTable(max_items)
        self._min_count = min_count
        self.ids = np.empty(0, object)
        self.counts = np.zeros(0, COUNTS)
        self.served = np.zeros(0, np.bool_)
        self.born = np.zeros(0, np.int64)  # the number of the event that brought the row's item
        self.evicted = 0

    def admit(self, ids: pa.LargeStringArray, keys: Keys, now: int) -> tuple[Ints, Ints]:
        """The ids' rows, as far as there is room, and those among them that are new."""
        rows, firsts = self.table.assign(keys)
        new = rows[firsts]
        if len(new):
            self.counts, self.served, self.born = (
                with_room(array, self.table.extent) for array in (self.counts, self.served, self.born)
            )
            if len(self.ids) < len(self.born):
                self.ids = np.concatenate([self.ids, np.full(len(self.born) - len(self.ids), "", object)])
            self.ids[new] = ids.take(firsts).to_pylist()
            self.born[new] = now + firsts
        return rows, new

    def count(self, rows: Ints, now: int) -> None:
        _count(self.counts, self.served, rows, now, self._min_count)

    def log_counts(self, now: int) -> Floats:
        """log2 of each row's slowest-decaying count."""
        return log_counts(self.counts[: self.table.extent], len(HALF_LIVES) - 1, now)

    def evict(self, now: int) -> Ints:
        """Free the coldest rows."""
        rows = self.table.release_lowest(self.log_counts(now))
        self.ids[rows], self.counts[rows], self.served[rows], self.born[rows] = "", 0, False, FREE
        self.evicted += len(rows)
        return rows

    def totals(self) -> dict[str, int]:
        rows = np.flatnonzero(self.table.keys)
        return dict(zip(self.ids[rows].tolist(), self.counts["total"][rows].tolist(), strict=True))

    def arrays(self) -> Arrays:
        extent = self.table.extent
        text, offsets = text_buffers(pa.array(self.ids[:extent], pa.large_string()))
        return {
            "text": text[: offsets[-1]],
            "offsets": offsets,
            "counts": self.counts[:extent].view(np.uint8),
            "born": self.born[:extent],
            "evicted": np.array([self.evicted]),
        }

    def restore(self, arrays: Arrays) -> None:
        extent = len(arrays["born"])
        ids = pa.LargeStringArray.from_buffers(extent, pa.py_buffer(arrays["offsets"]), pa.py_buffer(arrays["text"]))
        self.ids = np.array(ids.to_pylist(), object)
        self.counts, self.born = resized(arrays["counts"].view(COUNTS), extent), resized(arrays["born"], extent)
        self.served = self.counts["total"] >= self._min_count
        self.table = KeyTable(self.table.limit, np.where(self.born == FREE, np.uint64(0), fingerprints(ids)))
        self.evicted = int(arrays["evicted"][0])
