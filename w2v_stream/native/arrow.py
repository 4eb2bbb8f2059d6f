"""Moves between Arrow, NumPy and Python lists.

`pa.array`, `pa.scalar`, `to_numpy` and Python constants in compute functions all import pandas wherever it is
installed, which takes longer than learning a million events. These go through buffers instead.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from w2v_stream.native.arrays import Arrays


def to_arrow(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> pa.Array:
    """Numbers or booleans as an Arrow array, with nulls where `valid` is false."""
    validity = None if valid is None else to_arrow(valid).buffers()[1]
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(data)])


def to_numpy(values: pa.Array, null: int = 0) -> NDArray[Any]:
    """Numbers or booleans as a NumPy array, which may be a read-only view."""
    if values.type == pa.bool_():
        return to_numpy(values.cast(pa.uint8()), null).astype(bool)
    if values.null_count:
        values = values.fill_null(to_arrow(np.array([null])).cast(values.type)[0])
    return np.from_dlpack(values)


def strings(values: Sequence[str]) -> pa.LargeStringArray:
    """Raises TypeError for a value that is not text, and UnicodeEncodeError for a lone surrogate."""
    text = "".join(values)
    data = text.encode()
    offsets = offsets_of(values)
    if len(data) > len(text):  # from characters to bytes: every byte but 10xxxxxx starts a character
        offsets = np.flatnonzero(np.frombuffer(data + b" ", np.uint8) & 0xC0 != 0x80)[offsets]
    return pa.LargeStringArray.from_buffers(len(values), pa.py_buffer(offsets), pa.py_buffer(data))


def offsets_of(parts: Sequence[Any]) -> NDArray[np.int64]:
    """Where each part starts once they are joined, and where the last one ends."""
    offsets = np.zeros(len(parts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, parts), np.int64, len(parts)), out=offsets[1:])
    return offsets


def buffers_of(values: pa.LargeStringArray) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Views of the offsets and the bytes: the n-th string is `data[offsets[n]:offsets[n + 1]]`."""
    _, offsets, data = values.buffers()
    return np.frombuffer(offsets, np.int64, len(values) + 1, 8 * values.offset), np.frombuffer(data or b"", np.uint8)


def to_stored(values: pa.LargeStringArray) -> Arrays:
    offsets, data = buffers_of(values)
    return {"offsets": offsets - offsets[0], "utf8": data[offsets[0] : offsets[-1]]}


def from_stored(arrays: Arrays) -> pa.LargeStringArray:
    offsets, data = (pa.py_buffer(arrays[name].copy()) for name in ("offsets", "utf8"))
    return pa.LargeStringArray.from_buffers(len(arrays["offsets"]) - 1, offsets, data)


EMPTY = strings([""])[0]
