"""A set of rows that follows a delta at the cost of that delta."""

import numpy as np

from w2v_stream.native.arrays import Ints, Mask, with_room


class Ascending:
    """The rows at which a mask is true. Only those after the first change are written anew, and new rows come last."""

    def __init__(self, mask: Mask) -> None:
        self.rows = self._buffer = np.flatnonzero(mask).astype(np.int32)

    def update(self, mask: Mask, flipped: Ints) -> None:
        if len(flipped):
            first = flipped.min()
            kept, tail = int(np.searchsorted(self.rows, first)), first + np.flatnonzero(mask[first:])
            self._buffer = with_room(self._buffer, kept + len(tail))
            self.rows = self._buffer[: kept + len(tail)]
            self.rows[kept:] = tail
