"""Positive pointwise mutual information and its truncated SVD, as Levy, Goldberg and Dagan (2015) advise."""

import numpy as np
from scipy.sparse import csr_array

from w2v_stream.native.arrays import Floats, Ints, Records, aligned_zeros
from w2v_stream.native.jit import kernel
from w2v_stream.native.lanes import as_rows, blank, load, padded, padded_copy, store

SMOOTHING = 0.75  # of the contexts' counts, which keeps rare ones from dominating
SINGULAR_POWER = 0.5  # the weight of the singular values in the vectors
_SPARE = 16  # further directions, with which the wanted ones converge sooner


def ppmi(counts: csr_array) -> csr_array:
    """Of a symmetric matrix."""
    totals = counts.sum(axis=1)
    contexts = totals**SMOOTHING
    ratios = counts.data * contexts.sum() / (totals.repeat(np.diff(counts.indptr)) * contexts[counts.indices])
    positive = csr_array((np.log(np.maximum(ratios, 1)), counts.indices.copy(), counts.indptr.copy()), counts.shape)
    positive.eliminate_zeros()
    return positive


def svd_vectors(matrix: csr_array, dim: int, passes: int, seed: int) -> Floats:
    """By randomised subspace iteration (Halko, Martinsson and Tropp 2011), which nears the exact SVD with each pass."""
    transposed = matrix.T.tocsr()
    left = np.random.default_rng(seed).standard_normal((matrix.shape[0], padded(dim + _SPARE)), np.float32)
    for _ in range(passes):
        right = _orthonormal(_times(transposed, left))[0]
        left, values = _orthonormal(_times(matrix, right))
    return left[:, :dim] * values[:dim] ** SINGULAR_POWER


def _orthonormal(tall: Floats) -> tuple[Floats, Floats]:
    """Left singular vectors and singular values, largest first. Directions that are only rounding become zeros."""
    squares, axes = np.linalg.eigh(tall.T @ tall)
    values = np.sqrt(np.where(squares > 1e-6 * squares[-1], squares, 0))[::-1]
    return tall @ (axes[:, ::-1] / np.where(values > 0, values, np.inf)), values


def _times(sparse: csr_array, dense: Floats) -> Floats:
    product = aligned_zeros(dense.shape, np.float32)
    _multiply(sparse.indptr, sparse.indices, sparse.data, as_rows(padded_copy(dense)), as_rows(product))
    return product


@kernel
def _multiply(offsets: Ints, columns: Ints, values: Floats, dense: Records, product: Records) -> None:
    """Unlike SciPy's product, this keeps a row's sum in registers."""
    for row in range(len(product)):
        total = blank(product, row)
        for cell in range(offsets[row], offsets[row + 1]):
            total = total + load(dense, columns[cell]) * values[cell]
        store(product, row, total)
