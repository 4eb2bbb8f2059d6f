"""Bounds on what one session can teach, so that a bot cannot take the model over. No session is cut short.

A session's first events are taken as they come. After those, each item is learnt only a few more times, and the rest
of its events are `EXCESS`: they teach nothing. In a session longer than any person's, what is still learnt is `STRAY`:
it moves vectors gently, and says nothing of what is trending.
"""

import numpy as np

from w2v_stream.events.batch import Role
from w2v_stream.native.arrays import Arrays, Ints, Mask, Tags, aligned_zeros
from w2v_stream.native.hashing import random_below, random_bits
from w2v_stream.native.jit import piece

FREE_EVENTS, MOST_REPEATS, LONG_SESSION = 64, 8, 1024
STRAY, EXCESS = 4, 5  # in place of a `Role`
STRAY_WEIGHT = 0.25

# The latest million or so pairs of a long session and an item. An entry is a hash of the pair, plus its count.
_BUCKETS, _WAYS, _COUNT_BITS = 1 << 17, 8, 15


@piece
def _take_repeat(table: Ints, session: int, row: int) -> bool:
    """Count one more event of a row in a session, unless it has had its share."""
    bits = random_bits(random_bits(session, 0), row + 1)
    bucket, tag = table[random_below(bits, _BUCKETS)], np.int32(bits) & ~_COUNT_BITS
    for way in range(_WAYS):
        if bucket[way] & ~_COUNT_BITS == tag:
            has_room = bucket[way] & _COUNT_BITS < MOST_REPEATS
            bucket[way] += has_room
            return has_room  # type: ignore[no-any-return]
    for way in range(_WAYS - 1, 0, -1):
        bucket[way] = bucket[way - 1]
    bucket[0] = tag + 1
    return True


@piece
def restrained(table: Ints, session: int, length: int, row: int, role: int) -> int:
    """How to take an event, in a session that has had `length` events learnt."""
    if length < FREE_EVENTS:
        return role
    # Rejections leave the window as it is, so they all push the same few items, and share one count.
    if not _take_repeat(table, session, -1 if role == Role.REJECTION else row):
        return EXCESS
    return STRAY if length >= LONG_SESSION and role <= Role.CONVERSION else role


def is_linked(roles: Tags) -> Mask:
    """Whether each event counts among the transitions."""
    return (roles <= Role.CONVERSION.value) | (roles == STRAY)  # type: ignore[no-any-return]


class Repeats:
    """The table that `restrained` keeps. It takes memory only where it is written."""

    def __init__(self) -> None:
        self.table: Ints = aligned_zeros((_BUCKETS, _WAYS), np.int32)
        self.excess = 0  # events so far

    def arrays(self) -> Arrays:
        used = np.flatnonzero(self.table[:, 0]).astype(np.int32)
        return {"buckets": used, "entries": self.table[used], "excess": np.array([self.excess])}

    def restore(self, arrays: Arrays) -> None:
        self.table[arrays["buckets"]], self.excess = arrays["entries"], int(arrays["excess"][0])
