"""Which vectors have moved far enough from what replicas hold to be sent again.

Vectors are sent as a byte a number. They have unit length, so the bytes need only give the direction.
"""

import numpy as np
from numpy.typing import NDArray

from w2v_stream.errors import StorageError
from w2v_stream.native.arrays import Floats, Ints, with_room
from w2v_stream.native.jit import kernel

Bytes = NDArray[np.int8]

# Distances between unit vectors. Rounding to bytes moves one by about 0.006.
THRESHOLD, OWN_THRESHOLD = 0.05, 0.015  # for any row, and for one that has just had an event
_SWEEP = 32_768  # rows that each delta looks at, besides those with events
_FEWEST, _PER_EVENT = 1000, 0.35  # the rows that a delta may send, which bounds the traffic


@kernel
def _round(matrix: Floats, rows: Ints, sent: Bytes) -> float:
    """Return the sum of the numbers, which is finite if they all are."""
    total = np.float32(0)
    for row in rows:
        largest = np.float32(1e-30)
        for at in range(sent.shape[1]):
            largest, total = max(largest, abs(matrix[row, at])), total + matrix[row, at]
        for at in range(sent.shape[1]):
            sent[row, at] = np.rint(matrix[row, at] * (np.float32(127) / largest))
    return float(total)


@kernel
def _distances(matrix: Floats, rows: Ints, sent: Bytes) -> Floats:
    distances = np.empty(len(rows), np.float32)
    for n, row in enumerate(rows):
        product = square = length = np.float32(0)
        for at in range(sent.shape[1]):
            old, new = np.float32(sent[row, at]), matrix[row, at]
            product, square, length = product + old * new, square + old * old, length + new * new
        gap = length + (square > 0) - 2 * product / np.sqrt(square + np.float32(1e-30))
        distances[n] = np.sqrt(abs(gap))
    return distances


class Drift:
    def __init__(self, dim: int) -> None:
        self.sent: Bytes = np.zeros((0, dim), np.int8)
        self._cursor = 0
        self._settled = 0  # rows that the sweep has left within the threshold since anything changed

    def send(self, matrix: Floats, rows: Ints) -> None:
        self.sent = with_room(self.sent, int(rows.max(initial=-1)) + 1)
        if not np.isfinite(_round(matrix, rows, self.sent)):
            raise StorageError("the model holds numbers that are not finite, so nothing is published")

    def is_settled(self, extent: int) -> bool:
        return self._settled >= extent

    def choose(self, matrix: Floats, extent: int, own: Ints, is_changed: bool) -> Ints:
        """The rows most worth sending, of those with these events and the next ones in the sweep."""
        self.sent, budget = with_room(self.sent, extent), _FEWEST + int(_PER_EVENT * len(own))
        own, swept = np.unique(own), np.arange(self._cursor, min(self._cursor + _SWEEP, extent), dtype=np.int32)
        rows = np.concatenate([own, swept])
        urgency = _distances(matrix, rows, self.sent) / THRESHOLD
        urgency[: len(own)] *= THRESHOLD / OWN_THRESHOLD
        due = np.flatnonzero(~(urgency <= 1))  # NaN too, which `send` refuses
        self._cursor = (self._cursor + len(swept)) % max(extent, 1)
        self._settled = 0 if is_changed or len(due) > budget else self._settled + len(swept)
        if len(due) > budget:
            due = due[np.argpartition(urgency[due], -budget)[-budget:]]
        return rows[due]
