"""What a recommendation is made from. The learner updates these arrays, and a snapshot holds a copy of them."""

from typing import NamedTuple

import numpy as np

from w2v_stream.native.arrays import Floats, Ints, Mask, Records
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import Lanes, as_rows, load
from w2v_stream.native.maths import exp2

# Counts decay by events seen, not by the clock, so a backlog gives the same model as live traffic.
HALF_LIVES = 2.0 ** np.array([10, 13, 17, 23], np.float32)
_DECAY_RATES = as_rows((-1 / HALF_LIVES)[None])
# An item's events: decayed at each half-life up to event number `stamp`, and in all.
COUNTS = np.dtype([("lanes", np.float32, (len(HALF_LIVES),)), ("stamp", np.int64), ("total", np.int64)])

# An item's links are `size` buckets from `first` on. `mass` is the decayed number of events behind their weights.
DIRECTORY = np.dtype([("first", np.int32), ("size", np.int32), ("mass", np.float32), ("spare", np.float32)])
BUCKET_SIZE = 8
# How often each of `rows` came directly after the item, soon after it, and shortly before it. Unused rows are -1.
BUCKET = np.dtype(
    [("rows", np.int32, (BUCKET_SIZE,)), *((name, np.float32, (BUCKET_SIZE,)) for name in ("next", "after", "before"))]
)


class Signals(NamedTuple):
    vectors: Records  # as `as_rows` gives them
    served: Mask  # false for rows that are free, or whose item is under `min_count`
    counts: Records
    directory: Records
    buckets: Records
    trending: Ints
    now: int  # events learnt


@piece
def counts_at(counts: Records, row: int, now: int) -> Lanes:
    """An item's decayed counts as they stand after `now` events."""
    return load(counts, row) * exp2(load(_DECAY_RATES, 0) * (now - counts[row]["stamp"]))


@kernel
def log_counts(counts: Records, scale: int, now: int) -> Floats:
    """log2 of every item's count at one half-life. Logarithms keep long-quiet items in order; no events is -inf."""
    logs = np.empty(len(counts), np.float32)
    for row in range(len(counts)):
        logs[row] = np.log2(counts[row]["lanes"][scale]) - (now - counts[row]["stamp"]) / HALF_LIVES[scale]
    return logs
