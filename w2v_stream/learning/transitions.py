"""Which items come before and after each item: bounded, decayed counts.

Each item's links are a small hash table of its own, in which a link may be in either of two buckets. When both are
full, a new link replaces the weakest, if that is worth less than one direct step or the table has its full size. Else
the table doubles. Keeping the weak links would take twice the memory, and adds next to nothing to recall.
"""

import numpy as np

from w2v_stream.native.arrays import (
    Arrays,
    Ints,
    Mask,
    Records,
    aligned_zeros,
    from_bytes,
    resized,
    to_bytes,
    with_room,
)
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import Lanes, bits_above, bits_equal, least, load, prefetch
from w2v_stream.native.maths import lowest_bit, ones
from w2v_stream.retrieval.signals import BUCKET, BUCKET_SIZE, DIRECTORY, MOST_BUCKETS, ONCE

# Links fade by their own item's events: a busy item follows its audience, and a quiet one keeps what it has.
MOST_MASS, FADE = np.float32(500), np.float32(0.75)
_AHEAD = 4


@piece
def _spread(row: int, choice: int) -> int:
    return row * 0x9E3779B1 >> (27 - 5 * choice)


@piece
def _bucket_for(entry: Records, row: int, choice: int) -> int:
    return entry["first"] + (_spread(row, choice) & (entry["size"] - 1))  # type: ignore[no-any-return]


@piece
def _add(weights: Records, at: int, weight: int) -> None:
    weights[at] = min(weights[at] + weight, 0xFFFF)


@piece
def _reset(bucket: Records, at: int, row: int) -> None:
    bucket["rows"][at], bucket["next"][at], bucket["after"][at], bucket["before"][at] = row, 0, 0, 0


@piece
def _strengths(bucket: Records) -> Lanes:
    return load(bucket["after"], 0) + load(bucket["before"], 0)


@piece
def _double(entry: Records, buckets: Records, used: int) -> int:
    """Move an item's links to twice the buckets at the end of the pool; `_pack` later reclaims the old ones."""
    size = entry["size"]
    doubled = max(1, 2 * size)
    for index in range(used, used + doubled):
        for at in range(BUCKET_SIZE):
            _reset(buckets[index], at, -1)
    for index in range(size):
        old = buckets[entry["first"] + index]
        for at in range(BUCKET_SIZE):
            choice = _spread(old["rows"][at], 0) & (size - 1) != index
            new = buckets[used + index + (_spread(old["rows"][at], choice) & size)]
            new["rows"][at], new["next"][at] = old["rows"][at], old["next"][at]
            new["after"][at], new["before"][at] = old["after"][at], old["before"][at]
    entry["first"], entry["size"] = used, doubled
    return used + doubled


@piece
def _link(entry: Records, buckets: Records, used: int, row: int) -> tuple[int, int, int]:
    """The bucket and the place of an item's link to `row`, made if need be; and the pool's new `used`."""
    while True:
        if entry["size"]:
            index, other = _bucket_for(entry, row, 0), _bucket_for(entry, row, 1)
            here, there = buckets[index]["rows"], buckets[other]["rows"]
            found = bits_equal(here, 0, row) | bits_equal(there, 0, row) << BUCKET_SIZE
            if not found:  # the emptier of the two, which keeps the buckets evenly filled
                free, free_there = bits_equal(here, 0, -1), bits_equal(there, 0, -1)
                found = free if ones(free) >= ones(free_there) else free_there << BUCKET_SIZE
            if found:
                index, at = index if lowest_bit(found) < BUCKET_SIZE else other, lowest_bit(found) % BUCKET_SIZE
                buckets[index]["rows"][at] = row
                return index, at, used
            if least(_strengths(buckets[other])) < least(_strengths(buckets[index])):
                index = other
            bucket, strengths = buckets[index], _strengths(buckets[index])
            if entry["size"] == MOST_BUCKETS or least(strengths) < ONCE:
                at = lowest_bit(~bits_above(strengths, least(strengths)))
                _reset(bucket, at, row)
                return index, at, used
        used = _double(entry, buckets, used)


@piece
def _fade(entry: Records, buckets: Records) -> None:
    entry["mass"] *= FADE
    for bucket in buckets[entry["first"] : entry["first"] + entry["size"]]:
        for weights in (bucket["next"], bucket["after"], bucket["before"]):
            for at in range(BUCKET_SIZE):
                weights[at] = np.int32(np.float32(weights[at]) * FADE + np.float32(0.25))


@kernel
def _count(
    directory: Records, buckets: Records, used: int, rows: Ints, windows: Ints, is_ordered: bool
) -> tuple[int, int]:
    """Count events while the pool has room; return how many, and its new `used`."""
    last = len(rows) - 1
    for at, row in enumerate(rows):
        if used + 4 * MOST_BUCKETS * windows.shape[1] > len(buckets):
            return at, used
        prefetch(directory, rows[min(at + 2 * _AHEAD, last)])
        soon = min(at + _AHEAD, last)
        for back in range(windows.shape[1]):
            earlier = max(windows[soon, back], 0)
            for choice in range(2):
                prefetch(buckets, _bucket_for(directory[earlier], rows[soon], choice))
                prefetch(buckets, _bucket_for(directory[rows[soon]], earlier, choice))

        directory[row]["mass"] += 1
        if directory[row]["mass"] > MOST_MASS:
            _fade(directory[row], buckets)
        for back in range(windows.shape[1]):
            earlier, weight = (
                windows[at, back],
                max(1, int(ONCE / (1 + back) + 0.5)),
            )
            if earlier < 0:
                break
            index, place, used = _link(directory[earlier], buckets, used, row)
            _add(buckets[index]["next"], place, ONCE * ((back == 0) & is_ordered))
            _add(buckets[index]["after"], place, weight)
            if earlier != row:
                index, place, used = _link(directory[row], buckets, used, earlier)
                _add(buckets[index]["before"] if is_ordered else buckets[index]["after"], place, weight)
    return len(rows), used


@kernel
def _pack(directory: Records, buckets: Records, packed: Records) -> None:
    used = 0
    for row, entry in enumerate(directory):
        prefetch(buckets, directory[min(row + 8, len(directory) - 1)]["first"])
        for index in range(entry["size"]):
            packed[used + index] = buckets[entry["first"] + index]
        entry["first"] = used
        used += entry["size"]


@kernel
def _linking(directory: Records, buckets: Records, rows: Ints, is_gone: Mask, unlink: bool) -> Ints:
    """Those of `rows` that have a link to a row that is gone."""
    found, size = np.empty(len(rows), np.int32), 0
    for n, row in enumerate(rows):
        prefetch(buckets, directory[rows[min(n + 8, len(rows) - 1)]]["first"])
        entry, is_found = directory[row], False
        for index in range(entry["first"], entry["first"] + entry["size"]):
            for at in range(BUCKET_SIZE):
                other = buckets[index]["rows"][at]
                if is_gone[max(other, 0)] & (other >= 0):
                    is_found = True
                    if unlink:
                        _reset(buckets[index], at, -1)
        found[size] = row
        size += is_found
    return found[:size]


class Transitions:
    """Where sessions have no order, each item of a pair counts as coming after the other."""

    def __init__(self, is_ordered: bool = True) -> None:
        self._is_ordered = is_ordered
        # One attribute, so that a thread that reads while another repacks gets a matching pair.
        self.links = np.zeros(0, DIRECTORY), np.zeros(0, BUCKET)
        self._used = self._extent = 0

    @property
    def nbytes(self) -> int:
        return self._size() * BUCKET.itemsize

    def grow(self, extent: int) -> None:
        self.links, self._extent = (with_room(self.links[0], extent), self.links[1]), extent

    def count(self, rows: Ints, windows: Ints) -> None:
        done, self._used = _count(*self.links, self._used, rows, windows, self._is_ordered)
        if done < len(rows):
            self.make_room(64 * MOST_BUCKETS * windows.shape[1])
            self.count(rows[done:], windows[done:])

    def make_room(self, buckets: int) -> None:
        """Move to a new pool unless so many are spare. Readers of the old one may go on meanwhile.

        Spare buckets take no memory until written. Outgrown ones do, so their share of a pool stays under a quarter.
        """
        if self._used + buckets > len(self.links[1]):
            self._used = self._size()
            self.links = self.packed(spare=self._used + 2 * buckets)

    def packed(self, spare: int = 0) -> tuple[Records, Records]:
        """A copy of the links without the buckets that items have outgrown."""
        directory, buckets = resized(self.links[0], self._extent), aligned_zeros(self._size() + spare, BUCKET)
        _pack(directory, self.links[1], buckets)
        return directory, buckets

    def linking_to(self, rows: Ints) -> Ints:
        """The rows that have a link to one of these. Unless there are none, it costs a pass over all links."""
        return self._search(rows, None, unlink=False) if len(rows) else np.zeros(0, np.int32)

    def forget(self, rows: Ints, among: Ints | None = None) -> None:
        """Drop these rows' links, and those to them, which only the rows `among` have, if that is known."""
        self.links[0][rows] = 0
        self._search(rows, among, unlink=True)

    def arrays(self) -> Arrays:
        directory, buckets = self.packed()
        return {"directory": to_bytes(directory), "links": to_bytes(buckets)}

    def restore(self, arrays: Arrays) -> None:
        self._extent, self._used = len(arrays["directory"]), len(arrays["links"])
        pool = resized(arrays["links"], 2 * self._used).view(BUCKET).reshape(-1)
        self.links = from_bytes(arrays["directory"], DIRECTORY), pool

    def _search(self, gone: Ints, among: Ints | None, unlink: bool) -> Ints:
        is_gone = np.zeros(self._extent, np.bool_)
        is_gone[gone] = True
        return _linking(
            *self.links, np.arange(self._extent, dtype=np.int32) if among is None else among, is_gone, unlink
        )

    def _size(self) -> int:
        return int(self.links[0]["size"][: self._extent].sum())
