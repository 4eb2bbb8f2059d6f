"""The shape of a Huffman tree, and how to make a new one that is as like the old as it can be."""

from typing import NamedTuple

import numpy as np

from w2v_stream.learning.word2vec.step import Targets, index
from w2v_stream.native.arrays import Doubles, Ints
from w2v_stream.native.jit import kernel
from w2v_stream.native.lanes import REGISTER

ROOT, ABSENT = -1, -2
# New vertices pair off by weight down to this depth, since the odds of a lopsided busy node cost every input vector a
# common part. Below it they do so in order of arrival, since rare items that came together are often related.
_BALANCED = 8


class Shape(NamedTuple):
    """Where each vertex hangs: `2 * parent + side`, which is called a branch. A parent comes before its children."""

    leaves: Ints  # by the item's row; ABSENT for a row that is not in the tree
    nodes: Ints


@kernel
def _optimal_lengths(ascending: Doubles) -> Ints:
    """Huffman's algorithm on two queues (van Leeuwen 1976): the leaves, and the nodes in the order they are made."""
    count = len(ascending)
    sums, parents = np.zeros(count), np.empty(2 * count - 1, np.int32)
    leaf = node = 0
    for made in range(count - 1):
        for _ in range(2):
            if leaf < count and (node == made or ascending[leaf] <= sums[node]):
                sums[made], parents[leaf], leaf = sums[made] + ascending[leaf], count + made, leaf + 1
            else:
                sums[made], parents[count + node], node = sums[made] + sums[node], count + made, node + 1
    depths = np.zeros(len(parents), np.int32)
    for vertex in range(len(parents) - 2, -1, -1):
        depths[vertex] = depths[parents[vertex]] + 1
    return depths[:count]


def optimal_lengths(weights: Doubles) -> Ints:
    """The code lengths that give one or more positive weights the lowest weighted mean."""
    order, lengths = np.argsort(weights, kind="stable"), np.empty(len(weights), np.int32)
    lengths[order] = _optimal_lengths(weights[order])
    return lengths


@kernel
def branches_of(nodes: Ints) -> tuple[Ints, Doubles]:
    """Each branch's depth, and its place from left to right. Two more at the end stand for ABSENT and ROOT."""
    depths, places = np.zeros(2 * len(nodes) + 2, np.int32), np.zeros(2 * len(nodes) + 2)
    for branch in range(2 * len(nodes)):
        above = nodes[branch >> 1]
        depths[branch] = depths[above] + 1
        places[branch] = places[above] + ((branch & 1) - 0.5) * 0.5 ** depths[branch]
    places[ABSENT] = 1
    return depths, places


def longest_path(shape: Shape) -> int:
    return int(branches_of(shape.nodes)[0].max())


@kernel
def paths(shape: Shape, items: Ints, longest: int, top: int, copy: int) -> Targets:
    """The nodes above each item. Those under number `top` are looked for from row `copy` on."""
    rows, signs = np.empty(len(items) * longest, np.int32), np.empty(len(items) * longest + REGISTER, np.float32)
    offsets, size = np.zeros(len(items) + 1, np.int32), index(0)
    for n, item in enumerate(items):
        branch = shape.leaves[item]
        while branch >= 0:
            node = branch >> 1
            rows[size], signs[size] = node + copy * (node < top), 2 * (branch & 1) - 1
            branch, size = shape.nodes[index(node)], size + index(1)
        offsets[n + 1] = size
    signs[size : size + index(REGISTER)] = 0
    return Targets(rows, offsets, signs, longest)


def reshaped(old: Shape, rows: Ints, weights: Doubles) -> Shape:
    """An optimal tree over `rows`, which keeps the old one's groups wherever the new code lengths allow.

    Any tree with Huffman's lengths is optimal, so the vertices of a level may be paired at will. From the deepest
    level up, those that were siblings stay so, and the others pair off with their neighbours in the old tree.
    """
    lengths, (depths, places) = optimal_lengths(weights), branches_of(old.nodes)
    above = np.append(np.repeat(old.nodes, 2), [ABSENT, ROOT])
    # The vertices are the leaves and then the nodes. A vertex's home is the old branch whose place it takes.
    count = unmade = len(rows)
    homes, masses = np.resize(old.leaves[rows], 2 * count - 1), np.resize(weights, 2 * count - 1)
    branches, parents = np.full(2 * count - 1, ROOT, np.int32), np.zeros(0, np.int64)
    for depth in range(lengths.max(), 0, -1):
        level = np.concatenate([np.flatnonzero(lengths == depth), count + parents])
        level = level[np.argsort(homes[level], kind="stable")]
        sides = homes[level]
        twins = np.flatnonzero((sides[:-1] >= 0) & (sides[:-1] % 2 == 0) & (sides[1:] == sides[:-1] + 1))
        others = np.delete(level, np.concatenate([twins, twins + 1]))
        others = others[np.lexsort((masses[others] * (depth <= _BALANCED), places[homes[others]]))]
        left, right = np.append(level[twins], others[::2]), np.append(level[twins + 1], others[1::2])

        unmade -= len(left)
        parents = np.arange(unmade - 1, unmade - 1 + len(left))
        branches[left], branches[right] = 2 * parents, 2 * parents + 1
        heavier = homes[np.where(masses[left] >= masses[right], left, right)]
        climbs = (np.arange(len(left)) < len(twins)) | (depths[heavier] >= depth)
        homes[count + parents] = np.where(climbs, above[heavier], heavier)
        masses[count + parents] = masses[left] + masses[right]
    leaves = np.full(len(old.leaves), ABSENT, np.int32)
    leaves[rows] = branches[:count]
    return Shape(leaves, branches[count:].copy())
