"""Mathematics on rows, for kernels."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from w2v_stream.native.jit import piece
from w2v_stream.native.lanes import Lanes, floor, from_bits, if_above, to_bits, total

LOG2_E = 1.4426950408889634
_MANTISSA = 2.0**23


@piece
def dot(left: Lanes, right: Lanes) -> float:
    return total(left * right)  # type: ignore[no-any-return]


@piece
def unit(row: Lanes) -> Lanes:
    """The row scaled to length 1; zeros stay zeros."""
    return row * (np.float32(1) / np.sqrt(dot(row, row) + np.float32(1e-30)))


@piece
def maximum(left: Lanes, right: Lanes) -> Lanes:
    return if_above(left, right, left, right)


@piece
def clipped(row: Lanes, limit: float) -> Lanes:
    return maximum(if_above(row, limit, limit, row), -limit)


@piece
def exp2(row: Lanes) -> Lanes:
    """2 ** row to five digits, for exponents within ±60. Those beyond are clipped, so no product is subnormal."""
    row = clipped(row, 60.0)
    whole = floor(row + 0.5)
    x = (row - whole) * (1 / LOG2_E)
    return from_bits((whole + 127) * _MANTISSA) * (
        1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    )


@piece
def log2(row: Lanes) -> Lanes:
    """The logarithm of positive numbers, within 0.008; exact at powers of two."""
    rough = to_bits(row) * (1 / _MANTISSA) - 127
    fraction = rough - floor(rough)
    return rough + 0.3466 * fraction * (1 - fraction)


@piece
def sigmoid(row: Lanes) -> Lanes:
    return 1 / (1 + exp2(row * -LOG2_E))


@piece
def lowest_bit(bits: int) -> int:
    """The position of the lowest bit that is set."""
    return trailing_zeros(bits)  # type: ignore[no-any-return]


@piece
def ones(bits: int) -> int:
    """How many bits are set."""
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count
