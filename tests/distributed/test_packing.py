"""The kernels against NumPy."""

import numpy as np
import pytest

from w2v_stream.distributed.packing import add, copy_units, pack_changes, pack_units
from w2v_stream.native.lanes import as_rows, padded_copy

ROWS = np.int32([5, 0, 9, 2])


@pytest.fixture(params=[1e-6, 1, 1e6])
def matrices(request):
    rng = np.random.default_rng(0)
    return [padded_copy(request.param * rng.normal(size=(10, 64))) for _ in range(2)]


def assert_packs(packed, vectors):
    assert packed.scales == pytest.approx(abs(vectors).max(axis=1) / 127, rel=1e-5, abs=1e-29)
    assert abs(packed.codes - vectors / packed.scales[:, None]).max() < 0.501


def units_of(matrix):
    units = matrix.copy()
    units[ROWS] /= np.linalg.norm(units[ROWS], axis=1, keepdims=True)
    return units


def test_changes_are_packed_and_then_forgotten(matrices):
    now, before = matrices
    before[2], expected = now[2], before.copy()
    changes, expected[ROWS] = (now - before)[ROWS], now[ROWS]
    assert_packs(pack_changes(as_rows(now), as_rows(before), ROWS), changes)
    assert (before == expected).all()


def test_units_are_made_in_place_and_packed_or_copied(matrices):
    one, other = matrices
    expected = units_of(one)
    assert_packs(pack_units(as_rows(one), ROWS), expected[ROWS])
    np.testing.assert_allclose(one, expected, rtol=1e-5)

    expected = units_of(other)
    copy_units(as_rows(other), ROWS, as_rows(one))
    np.testing.assert_allclose(other, expected, rtol=1e-5)
    assert (one[ROWS] == other[ROWS]).all()


@pytest.mark.parametrize("kept", [0, 1])
def test_packed_vectors_are_added_with_their_weights(matrices, kept):
    one, other = matrices
    packed, weights, expected = pack_units(as_rows(other), ROWS), np.float32([1, 2, 3, 4]), one.copy()
    expected[[7, 1, 4]] = kept * one[[7, 1, 4]] + (packed.codes * (packed.scales * weights)[:, None])[[0, 1, 3]]
    add(as_rows(one), np.int32([7, 1, -1, 4]), packed, weights, kept)
    np.testing.assert_allclose(one, expected, rtol=1e-5, atol=1e-6)
