"""What a recommendation is made from. The learner updates these arrays, and a snapshot holds a copy of them."""

from typing import NamedTuple

import numpy as np

from w2v_stream.native.arrays import Floats, Ints, Mask, Records
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import Lanes, as_rows, load
from w2v_stream.native.maths import dot, exp2

# Counts decay by events seen, not by the clock, so a backlog gives the same model as live traffic.
HALF_LIVES = 2.0 ** np.array([9, 13, 17, 23], np.float32)
_DECAY_RATES = as_rows((-1 / HALF_LIVES)[None])
# Heat is an item's share of the traffic, averaged over the half-lives. The shortest is noisy, and weighs less.
_HEAT = as_rows((np.log(2) * np.array([[0.1, 0.3, 0.3, 0.3]]) / HALF_LIVES).astype(np.float32))
# An item's events: decayed at each half-life up to event number `stamp`, and in all.
COUNTS = np.dtype([("lanes", np.float32, (len(HALF_LIVES),)), ("stamp", np.int64), ("total", np.int64)])

# An item's links are `size` buckets from `first` on. `mass` is the decayed number of events behind their weights.
DIRECTORY = np.dtype([("first", np.int32), ("size", np.int32), ("mass", np.float32)])
BUCKET_SIZE, MOST_BUCKETS = 8, 32
# How often each of `rows` came directly after the item, soon after it, and shortly before it. Unused rows are -1.
# The weights count in parts of ONCE, which the first few steps back in a session divide evenly.
ONCE = 48
BUCKET = np.dtype(
    [("rows", np.int32, (BUCKET_SIZE,)), *((name, np.uint16, (BUCKET_SIZE,)) for name in ("next", "after", "before"))]
)


class Signals(NamedTuple):
    vectors: Records  # of unit length, as `as_rows` gives them
    served: Mask  # false for rows that are free, or whose item is under `min_count`
    counts: Records
    directory: Records
    buckets: Records
    trending: Ints  # the hottest rows, hottest first
    now: int  # events learnt


@piece
def counts_at(counts: Records, row: int, now: int) -> Lanes:
    """An item's decayed counts as they stand after `now` events."""
    return load(counts, row) * exp2(load(_DECAY_RATES, 0) * (now - counts[row]["stamp"]))


@kernel
def heat(counts: Records, rows: Ints, now: int) -> Floats:
    """Each row's recent share of all events."""
    shares = np.empty(len(rows), np.float32)
    for at in range(len(rows)):
        shares[at] = dot(counts_at(counts, rows[at], now), load(_HEAT, 0))
    return shares
