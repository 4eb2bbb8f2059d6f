"""A text for each row, without a Python object for each."""

import numpy as np
import pyarrow as pa

from w2v_stream.native.arrays import Ints, Longs, Tags, with_room
from w2v_stream.native.arrow import buffers_of, to_arrow


class Texts:
    """New texts go to the end of a log, which is rewritten once half of it is out of date."""

    _offsets: Longs
    _data: Tags
    _places: Longs  # of each row's text in the log
    _logged: int
    _extent: int

    def __init__(self, texts: pa.LargeStringArray) -> None:
        self._begin(texts)

    def set(self, rows: Ints, texts: pa.LargeStringArray) -> None:
        """Rows that are new must leave no gap after the old ones."""
        offsets, data = buffers_of(texts)
        first, last, start = self._logged, self._logged + len(rows), self._offsets[self._logged]
        stop, self._extent = start + offsets[-1] - offsets[0], max(self._extent, rows.max(initial=-1) + 1)
        self._offsets, self._data = with_room(self._offsets, last + 1), with_room(self._data, stop)
        self._offsets[first : last + 1] = offsets - offsets[0] + start
        self._data[start:stop] = data[offsets[0] : offsets[-1]]
        self._places, self._logged = with_room(self._places, self._extent), last
        self._places[rows] = np.arange(first, last)
        if last > 2 * self._extent:
            self._begin(self.all())

    def take(self, rows: Ints | slice) -> pa.LargeStringArray:
        log = pa.LargeStringArray.from_buffers(self._logged, pa.py_buffer(self._offsets), pa.py_buffer(self._data))
        return log.take(to_arrow(self._places[rows]))

    def all(self) -> pa.LargeStringArray:
        return self.take(slice(self._extent))

    def few(self, rows: Ints) -> list[str]:
        """`take` for the handful of rows in an answer, without Arrow's fixed costs."""
        places, text = self._places[rows], self._data.data
        spans = zip(self._offsets[places].tolist(), self._offsets[1:][places].tolist(), strict=True)
        return [str(text[start:stop], "utf-8") for start, stop in spans]

    def _begin(self, texts: pa.LargeStringArray) -> None:
        self._offsets, self._data, self._places = np.zeros(1, np.int64), np.zeros(0, np.uint8), np.zeros(0, np.int64)
        self._logged = self._extent = 0
        self.set(np.arange(len(texts), dtype=np.int32), texts)
