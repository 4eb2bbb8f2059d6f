"""Arrays that start on a cache line and grow, and the names of their types."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Keys = NDArray[np.uint64]
Tags = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Records = NDArray[Any]
Arrays = dict[str, NDArray[Any]]

CACHE_LINE = 64


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = math.prod((shape,) if isinstance(shape, int) else shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def resized(array: NDArray[Any], length: int) -> NDArray[Any]:
    """An aligned copy with `length` rows, cut short or filled up with zeros."""
    copy = aligned_zeros((length, *array.shape[1:]), array.dtype)
    kept = min(length, len(array))
    copy[:kept].view(np.uint8)[:] = array[:kept].view(np.uint8)  # NumPy would copy records field by field
    return copy


def with_room(array: NDArray[Any], length: int) -> NDArray[Any]:
    """The array itself if it has `length` rows, else a longer copy. Spare rows take no memory until written."""
    return array if length <= len(array) else resized(array, max(length, 4 * len(array)))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Numba compiles a kernel twice if it is given both writable and read-only arrays."""
    view = array.view()
    view.flags.writeable = False
    return view


def to_bytes(records: Records) -> NDArray[np.uint8]:
    """Records as they are stored: a row of bytes each."""
    return records.view(np.uint8).reshape(len(records), records.itemsize)


def from_bytes(stored: NDArray[np.uint8], dtype: DTypeLike) -> Records:
    return resized(stored, len(stored)).view(dtype).reshape(len(stored))


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `prefixed`."""
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}
