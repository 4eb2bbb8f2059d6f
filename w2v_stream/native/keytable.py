"""A hash table from fingerprints to row numbers."""

import numpy as np

from w2v_stream.native.arrays import Ints, Keys, Longs, Records, aligned_zeros, resized, with_room
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import prefetch

_SLOT = np.dtype([("key", np.uint64), ("row", np.int64)])  # key 0 marks an empty slot
_AHEAD = 16


@piece
def _home(slots: Records, key: np.uint64) -> int:
    return np.int64(key) & (len(slots) - 1)  # type: ignore[return-value]


@piece
def _slot_for(slots: Records, key: np.uint64) -> int:
    """The slot that holds the key, or the empty one where it belongs."""
    at = _home(slots, key)
    while slots[at]["key"] != key and slots[at]["key"] != 0:
        at = (at + 1) & (len(slots) - 1)
    return at


@kernel
def _put(slots: Records, keys: Keys, rows: Ints) -> None:
    for at in range(len(keys)):
        prefetch(slots, _home(slots, keys[min(at + _AHEAD, len(keys) - 1)]))
        if keys[at] != 0:
            slot = slots[_slot_for(slots, keys[at])]
            slot["key"], slot["row"] = keys[at], rows[at]


@kernel
def find_rows(slots: Records, keys: Keys) -> Ints:
    """Each key's row in an `index_of`, or -1."""
    rows = np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        slot = slots[_slot_for(slots, keys[at])]
        rows[at] = slot["row"] if slot["key"] != 0 else -1
    return rows


def index_of(keys: Keys, room: int = 0) -> Records:
    """Slots that map each key but 0 to its position, at most half full even with `room` more."""
    slots = aligned_zeros(1 << (2 * (len(keys) + room)).bit_length(), _SLOT)
    _put(slots, keys, np.arange(len(keys), dtype=np.int32))
    return slots


@kernel
def _assign(slots: Records, keys: Keys, free: Ints) -> tuple[Ints, Longs]:
    rows, firsts = np.empty(len(keys), np.int32), np.empty(len(free), np.int64)
    taken = 0
    for at in range(len(keys)):
        prefetch(slots, _home(slots, keys[min(at + _AHEAD, len(keys) - 1)]))
        slot = slots[_slot_for(slots, keys[at])]
        if slot["key"] == 0:
            if taken == len(free):
                return rows[:at], firsts
            slot["key"], slot["row"], firsts[taken] = keys[at], free[taken], at
            taken += 1
        rows[at] = slot["row"]
    return rows, firsts[:taken]


@kernel
def _remove(slots: Records, keys: Keys) -> None:
    """Later entries move back into each gap, so that no search ends early."""
    mask = len(slots) - 1
    for key in keys:
        gap = _slot_for(slots, key)
        at = (gap + 1) & mask
        while slots[at]["key"] != 0:
            if (at - _home(slots, slots[at]["key"])) & mask >= (at - gap) & mask:
                slots[gap] = slots[at]
                gap = at
            at = (at + 1) & mask
        slots[gap]["key"] = 0


class RowIndex:
    """An `index_of` whose keys come and go, with rows that the caller chooses."""

    def __init__(self, keys: Keys) -> None:
        rows = np.flatnonzero(keys).astype(np.int32)
        self.slots, self._size = index_of(keys[:0], room=len(rows)), 0
        self.put(keys[rows], rows)

    def __len__(self) -> int:
        return self._size

    def keys(self) -> Keys:
        return self.slots["key"][self.slots["key"] != 0]  # type: ignore[no-any-return]

    def make_room(self, count: int) -> None:
        """For so many more keys. Readers may go on meanwhile."""
        if 2 * (self._size + count) >= len(self.slots):
            held, slots = self.slots[self.slots["key"] != 0], index_of(np.zeros(0, np.uint64), self._size + count)
            _put(slots, held["key"].copy(), held["row"].astype(np.int32))
            self.slots = slots

    def put(self, keys: Keys, rows: Ints) -> None:
        """The keys are distinct, and none is 0."""
        self.make_room(len(keys))
        self._size += int(np.count_nonzero(find_rows(self.slots, keys) < 0))
        _put(self.slots, keys, rows)

    def remove(self, keys: Keys) -> None:
        """Those of these distinct keys that are held."""
        _remove(self.slots, held := keys[find_rows(self.slots, keys) >= 0])
        self._size -= len(held)


class KeyTable:
    """Gives each key a row under `limit`, which it keeps until the row is released. The lowest free row goes first."""

    def __init__(self, limit: int, keys: Keys | None = None) -> None:
        self.limit = limit
        self._keys = np.zeros(0, np.uint64) if keys is None else resized(keys, len(keys))
        self.extent = len(self._keys)  # no row from here on has been used yet
        self._released = np.flatnonzero(self._keys == 0).astype(np.int32)
        self._slots = index_of(self._keys)

    def __len__(self) -> int:
        return self.extent - len(self._released)

    @property
    def keys(self) -> Keys:
        """Each row's key; 0 for a released row."""
        return self._keys[: self.extent]

    def find(self, keys: Keys) -> Ints:
        """Each key's row, or -1."""
        return find_rows(self._slots, keys)

    def assign(self, keys: Keys) -> tuple[Ints, Longs]:
        """The keys' rows, and the positions at which a new key took one. It stops at a key that finds no free row."""
        reach = min(self.limit, self.extent + len(keys))
        if 2 * reach > len(self._slots):
            self._slots = index_of(self.keys, room=reach)
        self._keys = with_room(self._keys, reach)
        free = np.concatenate([self._released[: len(keys)], np.arange(self.extent, reach, dtype=np.int32)])
        rows, firsts = _assign(self._slots, keys, free)
        self._keys[free[: len(firsts)]] = keys[firsts]
        self.extent += max(0, len(firsts) - len(self._released))
        self._released = self._released[len(firsts) :]
        return rows, firsts

    def release_lowest(self, priorities: Records) -> Ints:
        """Free the sixteenth of a full table's rows that has the lowest priorities, and return those rows.

        Freeing many at once spreads the cost of this pass, and of the caller's clean-up, over as many new keys.
        """
        count = max(1, self.extent // 16)
        cut = np.partition(priorities, count - 1)[count - 1]
        lower = np.flatnonzero(priorities < cut)
        self.release(np.concatenate([lower, np.flatnonzero(priorities == cut)[: count - len(lower)]]).astype(np.int32))
        return self._released

    def release(self, rows: Ints) -> None:
        """Free distinct rows that are in use."""
        _remove(self._slots, self._keys[rows])
        self._keys[rows] = 0
        self._released = np.sort(np.concatenate([self._released, rows]))
