"""Weighted draws in constant time, from an alias table (Vose 1991)."""

import numpy as np

from w2v_stream.native.arrays import Floats, Ints, Records
from w2v_stream.native.hashing import random_below, random_bits
from w2v_stream.native.jit import kernel, piece

# A draw picks a column evenly, then keeps it if a 32-bit coin is under `keep`, and otherwise takes its alias.
COLUMN = np.dtype([("keep", np.uint32), ("alias", np.int32)])


@kernel
def alias_table(weights: Floats) -> Records:
    """A table that draws each position in proportion to its weight; one of weight 0, never."""
    size = len(weights)
    table, heights, stack = np.empty(size, COLUMN), np.empty(size, np.float64), np.empty(size + 1, np.int32)
    total, heaviest = 0.0, 0
    for at in range(size):
        total += weights[at]
        heaviest = at if weights[at] > weights[heaviest] else heaviest
    short, tall = 0, size  # short columns stack up from the front, tall ones down from the back
    for at in range(size):
        heights[at] = weights[at] * (size / total)
        table[at]["keep"], table[at]["alias"] = 0, at if weights[at] > 0 else heaviest  # for what rounding leaves over
        stack[short] = stack[tall] = at
        short += heights[at] < 1
        tall -= heights[at] >= 1
    while short > 0 and tall < size:
        column, donor = stack[short - 1], stack[tall + 1]
        table[column]["keep"], table[column]["alias"] = np.uint32(heights[column] * 2.0**32), donor
        heights[donor] -= 1 - heights[column]
        stack[short - 1] = donor
        tall += heights[donor] < 1
        short -= heights[donor] >= 1
    return table


@piece
def draw(table: Records, bits: np.uint64) -> int:
    column = random_below(bits, len(table))
    return column if np.uint32(bits) < table[column]["keep"] else table[column]["alias"]  # type: ignore[return-value]


@kernel
def draws(table: Records, seed: int, first: int, count: int) -> Ints:
    """A stretch of the endless sequence of draws that `seed` names; zeros if the table is empty."""
    drawn = np.zeros(count + 1, np.int32)
    for n in range(count if len(table) else 0):
        # As `draw`, which compiles to a branch. Here a column that is not kept lands where the next draw goes.
        bits = random_bits(seed, first + n)
        column = np.uint64(random_below(bits, len(table)))
        drawn[n] = table[column]["alias"]
        drawn[np.uint64(n + (np.uint32(bits) >= table[column]["keep"]))] = column
    return drawn[:count]
