"""Vectors on their way between processes: a byte a number, and a scale a row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from w2v_stream.native.arrays import Floats, Ints, Records, read_only
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import Lanes, floor, least, load, prefetch, store
from w2v_stream.native.maths import maximum, unit

Codes = NDArray[np.int8]
_AHEAD = 8


class Packed(NamedTuple):
    codes: Codes
    scales: Floats


@piece
def _pack(vector: Lanes, scratch: Records, out: Packed, at: int) -> None:
    scale = out.scales[at] = -least(maximum(vector, vector * -1) * -1) / 127 + 1e-30
    store(scratch, 0, floor(vector * (1 / np.float32(scale)) + 0.5))
    for lane, number in enumerate(scratch[0]["lanes"]):
        out.codes[at, lane] = np.int32(number)


@kernel
def _pack_changes(vectors: Records, before: Records, rows: Ints, out: Packed) -> None:
    scratch = np.empty(1, vectors.dtype)
    for at, row in enumerate(rows):
        prefetch(vectors, rows[min(at + _AHEAD, len(rows) - 1)])
        prefetch(before, rows[min(at + _AHEAD, len(rows) - 1)])
        _pack(load(vectors, row) - load(before, row), scratch, out, at)
        store(before, row, load(vectors, row))


@kernel
def _pack_units(vectors: Records, rows: Ints, out: Packed) -> None:
    scratch = np.empty(1, vectors.dtype)
    for at, row in enumerate(rows):
        prefetch(vectors, rows[min(at + _AHEAD, len(rows) - 1)])
        store(vectors, row, unit(load(vectors, row)))
        _pack(load(vectors, row), scratch, out, at)


@kernel
def _add(vectors: Records, rows: Ints, codes: Codes, scales: Floats, kept: np.float32) -> None:
    scratch = np.empty(1, vectors.dtype)
    lanes = scratch[0]["lanes"]
    for at, row in enumerate(rows):
        prefetch(vectors, rows[min(at + _AHEAD, len(rows) - 1)])
        if row >= 0:
            for lane in range(len(lanes)):
                lanes[lane] = codes[at, lane]
            store(vectors, row, load(vectors, row) * kept + load(scratch, 0) * scales[at])


@kernel
def copy_units(vectors: Records, rows: Ints, copies: Records) -> None:
    """Scale these rows to unit length, and copy them."""
    for at, row in enumerate(rows):
        prefetch(vectors, rows[min(at + _AHEAD, len(rows) - 1)])
        prefetch(copies, rows[min(at + _AHEAD, len(rows) - 1)])
        store(vectors, row, unit(load(vectors, row)))
        store(copies, row, load(vectors, row))


def pack_changes(vectors: Records, before: Records, rows: Ints) -> Packed:
    """How these rows differ from `before`, which then catches up with them."""
    _pack_changes(vectors, before, rows, out := _room_for(vectors, rows))
    return out


def pack_units(vectors: Records, rows: Ints) -> Packed:
    """Scale these rows to unit length, and pack them."""
    _pack_units(vectors, rows, out := _room_for(vectors, rows))
    return out


def add(vectors: Records, rows: Ints, packed: Packed, weights: Floats | float = 1.0, kept: float = 1.0) -> None:
    """Each row but -1 becomes `kept` times itself, plus its weight times its packed vector."""
    _add(vectors, rows, read_only(packed.codes), (packed.scales * weights).astype(np.float32), np.float32(kept))


def _room_for(vectors: Records, rows: Ints) -> Packed:
    return Packed(np.empty((len(rows), vectors["lanes"].shape[1]), np.int8), np.empty(len(rows), np.float32))
