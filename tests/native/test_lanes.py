import numpy as np
import pytest
from numba import njit

from w2v_stream.native.arrays import aligned_zeros, with_room
from w2v_stream.native.lanes import as_rows, bits_above, bits_equal, fold, least, load, padded_copy, store, totals
from w2v_stream.native.maths import dot, exp2, log2, sigmoid, unit


@njit
def apply_all(rows):
    x, y = load(rows, 0), load(rows, 1)
    store(rows, 2, (2 * x - y) / (y + 1) * x)
    store(rows, 3, exp2(x))
    store(rows, 4, log2(y))
    store(rows, 5, sigmoid(x))
    store(rows, 6, unit(x))
    return dot(x, y)


@pytest.mark.parametrize("width", [16, 112])
def test_row_arithmetic_matches_numpy(width):
    rng, matrix = np.random.default_rng(0), np.zeros((7, width), np.float32)
    matrix[:2] = rng.uniform(-20, 20, width), 10 ** rng.uniform(-6, 6, width)
    x, y = matrix[:2].astype(float)

    assert apply_all(as_rows(matrix)) == pytest.approx(x @ y, rel=1e-4)
    np.testing.assert_allclose(matrix[2], (2 * x - y) / (y + 1) * x, rtol=1e-4)
    np.testing.assert_allclose(matrix[3], 2**x, rtol=1e-5)
    np.testing.assert_allclose(matrix[4], np.log2(y), atol=0.008)
    np.testing.assert_allclose(matrix[5], 1 / (1 + np.exp(-x)), rtol=1e-4)
    np.testing.assert_allclose(matrix[6], x / np.linalg.norm(x), rtol=1e-5)


def test_sixteen_totals_at_once_keep_their_order():
    @njit
    def row_sums(rows, scratch):
        for n in range(16):
            store(scratch, 16 * n, fold(load(rows, n)))
        store(scratch, 0, totals(scratch, 0))

    matrix, scratch = np.random.default_rng(1).random((16, 48), np.float32), np.zeros(256, np.float32)
    row_sums(as_rows(matrix), scratch)
    np.testing.assert_allclose(scratch[:16], matrix.sum(axis=1), rtol=1e-5)


def test_comparisons_give_a_bit_per_lane():
    compare = njit(lambda ints, floats: (bits_equal(ints, 0, -1), bits_above(load(floats, 0), 0.5)))
    ints = np.array([-1, 0, -1, *[7] * 12, -1], np.int32)
    assert compare(ints, (ints == 0).astype(np.float32)) == (0b1000_0000_0000_0101, 0b10)


def test_least_is_the_lowest_lane():
    assert njit(lambda floats: least(load(floats, 0)))(np.abs(np.arange(-9, 7, dtype=np.float32)) + 2) == 2


def test_rows_start_on_cache_lines_also_after_growing():
    matrix = padded_copy(np.ones((3, 20), np.float32))
    grown = with_room(matrix, 5)
    assert [array.ctypes.data % 64 for array in (matrix, grown, aligned_zeros(3, np.uint8))] == [0, 0, 0]
    assert grown.sum(axis=1)[:5].tolist() == [20, 20, 20, 0, 0]
