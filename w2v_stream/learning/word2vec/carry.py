"""How what one tree's nodes learnt passes to the nodes of another.

Near the mean hidden vector, a tree gives each item a chance and a slope, which is the gradient of the chance's
logarithm. Those fix the vectors of any other tree over the items: a node's is the difference between the mean slopes
on its two sides, plus a shift that makes its odds come out right. A subtree that did not change keeps its vectors.
"""

from typing import NamedTuple

import numpy as np

from w2v_stream.learning.word2vec.huffman import ABSENT, Shape
from w2v_stream.native.arrays import Doubles, Floats, Ints, Records, aligned_zeros
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import Lanes, as_rows, blank, load, store
from w2v_stream.native.maths import dot

_RIDGE = 1e-3


class _Nodes(NamedTuple):
    """A tree's nodes, as seen from the mean hidden vector."""

    vectors: Records
    slopes: Records  # the mean over the items below each
    chances: Doubles  # of reaching each branch


@piece
def _slope_at(tree: _Nodes, branch: int) -> Lanes:
    if branch < 0:
        return blank(tree.slopes, 0)
    node = branch >> 1
    right = tree.chances[2 * node + 1] / (tree.chances[2 * node] + tree.chances[2 * node + 1])
    return load(tree.slopes, node) + load(tree.vectors, node) * ((branch & 1) - right)


@kernel
def _read(tree: _Nodes, nodes: Ints, mean: Records) -> None:
    for node, branch in enumerate(nodes):
        reached = max(tree.chances[branch], 1e-200) if branch >= 0 else 1.0
        right = 1 / (1 + np.exp(-min(max(dot(load(tree.vectors, node), load(mean, 0)), -30.0), 30.0)))
        tree.chances[2 * node], tree.chances[2 * node + 1] = reached * (1 - right), reached * right
        store(tree.slopes, node, _slope_at(tree, branch))


@piece
def _hang(tree: _Nodes, branch: int, slope: Lanes, chance: float) -> None:
    """Until both sides of a node have come, its vector holds the right one's slope, and its slope the left one's."""
    if branch >= 0:
        tree.chances[branch] = chance
        store(tree.vectors if branch & 1 else tree.slopes, branch >> 1, slope)


@kernel
def _write(tree: _Nodes, shape: Shape, old: _Nodes, homes: Ints, shares: Doubles, axes: Records) -> None:
    for row, home in enumerate(homes):
        if shape.leaves[row] != ABSENT:
            _hang(tree, shape.leaves[row], _slope_at(old, home), old.chances[home] if home >= 0 else shares[row])
    for node in range(len(shape.nodes) - 1, -1, -1):
        left, right = tree.chances[2 * node], tree.chances[2 * node + 1]
        vector = load(tree.vectors, node) - load(tree.slopes, node)
        _hang(tree, shape.nodes[node], load(tree.slopes, node) + vector * (right / (left + right)), left + right)
        store(tree.vectors, node, vector + load(axes, 1) * (np.log(right / left) - dot(vector, load(axes, 0))))


def carried(vectors: Floats, old: Shape, new: Shape, shares: Doubles, hidden: Floats) -> Floats:
    """The vectors of the new shape's nodes. `hidden` is a sample of hidden vectors, and `shares` is by row."""
    mean, width = hidden.mean(axis=0, dtype=np.float64), hidden.shape[1]
    # Nodes have no bias, so a shift goes along the direction whose product with hidden vectors is nearest to 1.
    moments = hidden.T.astype(np.float64) @ hidden / len(hidden)
    axes = as_rows(np.array([mean, np.linalg.solve(moments + _RIDGE * np.eye(width), mean)], np.float32))
    before, after = (
        _Nodes(as_rows(matrix), as_rows(aligned_zeros((count, width), np.float32)), np.zeros(2 * count))
        for matrix, count in (
            (vectors, len(old.nodes)),
            (aligned_zeros((len(new.nodes), width), np.float32), len(new.nodes)),
        )
    )
    _read(before, old.nodes, axes)
    _write(after, new, before, old.leaves[: len(shares)], shares, axes)
    return after.vectors["lanes"]
