"""Which items come before and after each item: bounded, decayed counts."""

import numpy as np

from w2v_stream.native.arrays import Arrays, Ints, Mask, Records, aligned_zeros, resized, with_room
from w2v_stream.native.jit import kernel, piece
from w2v_stream.retrieval.signals import BUCKET, BUCKET_SIZE, DIRECTORY

MOST_BUCKETS = 16
MOST_MASS = np.float32(2000)


@piece
def _spread(row: int) -> int:
    return row * 0x9E3779B1 >> 16


@piece
def _clear(bucket: Records) -> None:
    bucket["rows"][:] = -1
    bucket["next"][:] = 0
    bucket["after"][:] = 0
    bucket["before"][:] = 0


@piece
def _double(entry: Records, buckets: Records, used: int) -> int:
    size = entry["size"]
    _clear(buckets[used])
    for index in range(size):
        for half in range(0, 2 * size, size):
            buckets[used + half + index] = buckets[entry["first"] + index]
            bucket = buckets[used + half + index]
            for at in range(BUCKET_SIZE):
                if _spread(bucket["rows"][at]) & size != half:
                    bucket["rows"][at], bucket["next"][at], bucket["after"][at], bucket["before"][at] = -1, 0, 0, 0
    entry["first"] = used
    entry["size"] = max(1, 2 * size)
    return used + entry["size"]  # type: ignore[no-any-return]


@piece
def _add(entry: Records, buckets: Records, used: int, other: int, next_: float, after: float, before: float) -> int:
    if entry["size"] == 0:
        used = _double(entry, buckets, used)
    while True:
        bucket = buckets[entry["first"] + (_spread(other) & (entry["size"] - 1))]
        place, lowest = 0, np.float32(np.inf)
        for at in range(BUCKET_SIZE):
            weight = np.float32(-1) if bucket["rows"][at] == other else bucket["after"][at] + bucket["before"][at]
            place, lowest = (at, weight) if weight < lowest else (place, lowest)
        if lowest <= 0 or entry["size"] == MOST_BUCKETS:
            break
        used = _double(entry, buckets, used)
    if lowest >= 0:
        bucket["rows"][place], bucket["next"][place], bucket["after"][place], bucket["before"][place] = other, 0, 0, 0
    bucket["next"][place] += next_
    bucket["after"][place] += after
    bucket["before"][place] += before
    return used


@kernel
def _count(directory: Records, buckets: Records, used: int, rows: Ints, windows: Ints) -> tuple[int, int]:
    for at, row in enumerate(rows):
        if used + 4 * MOST_BUCKETS * windows.shape[1] > len(buckets):
            return at, used
        entry = directory[row]
        entry["mass"] += 1
        if entry["mass"] > MOST_MASS:
            entry["mass"] *= 0.75
            for index in range(entry["first"], entry["first"] + entry["size"]):
                for place in range(BUCKET_SIZE):
                    buckets[index]["next"][place] *= 0.75
                    buckets[index]["after"][place] *= 0.75
                    buckets[index]["before"][place] *= 0.75
        for back in range(windows.shape[1]):
            earlier, weight = windows[at, back], np.float32(1 / (1 + back))
            if earlier < 0:
                break
            used = _add(directory[earlier], buckets, used, row, np.float32(back == 0), weight, np.float32(0))
            if earlier != row:
                used = _add(entry, buckets, used, earlier, np.float32(0), np.float32(0), weight)
    return len(rows), used


@kernel
def _pack(directory: Records, buckets: Records, packed: Records) -> None:
    used = 0
    for entry in directory:
        for index in range(entry["size"]):
            packed[used + index] = buckets[entry["first"] + index]
        entry["first"] = used
        used += entry["size"]


@kernel
def _unlink(buckets: Records, is_gone: Mask) -> None:
    for bucket in buckets:
        for at in range(BUCKET_SIZE):
            if bucket["rows"][at] >= 0 and is_gone[bucket["rows"][at]]:
                bucket["rows"][at], bucket["next"][at], bucket["after"][at], bucket["before"][at] = -1, 0, 0, 0


class Transitions:
    def __init__(self) -> None:
        self.directory, self.buckets = np.zeros(0, DIRECTORY), np.zeros(0, BUCKET)
        self._used = self._extent = 0

    def grow(self, extent: int) -> None:
        self.directory, self._extent = with_room(self.directory, extent), extent

    def count(self, rows: Ints, windows: Ints) -> None:
        while len(rows):
            done, self._used = _count(self.directory, self.buckets, self._used, rows, windows)
            rows, windows = rows[done:], windows[done:]
            if len(rows):
                size = int(self.directory["size"].sum())
                self.directory, self.buckets = self.packed(spare=2 * size + 4 * MOST_BUCKETS * windows.shape[1])
                self._used = size

    def packed(self, spare: int = 0) -> tuple[Records, Records]:
        directory = resized(self.directory, self._extent)
        buckets = aligned_zeros(int(directory["size"].sum()) + spare, BUCKET)
        _pack(directory, self.buckets, buckets)
        return directory, buckets

    def forget(self, rows: Ints) -> None:
        self.directory[rows] = 0
        is_gone = np.zeros(self._extent, np.bool_)
        is_gone[rows] = True
        _unlink(self.buckets[: self._used], is_gone)

    def arrays(self) -> Arrays:
        directory, buckets = self.packed()
        return {"directory": directory.view(np.uint8), "buckets": buckets.view(np.uint8)}

    def restore(self, arrays: Arrays) -> None:
        directory, buckets = arrays["directory"].view(DIRECTORY), arrays["buckets"].view(BUCKET)
        self._extent, self._used = len(directory), len(buckets)
        self.directory, self.buckets = resized(directory, self._extent), resized(buckets, self._used)
