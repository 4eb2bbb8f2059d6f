"""A rebuilt tree learns what the old one predicts.

What `carry` passes on is exact near the mean hidden vector. That is not enough where predictions are sharp, as for
items in distinct markets. Elsewhere a rehearsal would only add noise, so it is held only if the trees disagree.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from w2v_stream.learning.word2vec.huffman import Shape, longest_path, paths
from w2v_stream.learning.word2vec.step import Targets, train_binary
from w2v_stream.learning.word2vec.windows import Lists
from w2v_stream.native.arrays import Floats, Ints, Records
from w2v_stream.native.hashing import random_bits
from w2v_stream.native.jit import kernel
from w2v_stream.native.lanes import as_rows, load
from w2v_stream.native.maths import dot

SAMPLE = 4096  # hidden vectors at a time
_CLOSE_ENOUGH = 0.1  # the Kullback-Leibler divergence of the new tree's predictions from the old one's


class Coder(NamedTuple):
    shape: Shape
    vectors: Floats


@kernel
def _children(shape: Shape) -> Ints:
    """What is below each branch: a node, or -2 - row, or -1 for a row that has left the tree."""
    below = np.full(2 * len(shape.nodes), -1, np.int32)
    for node in range(1, len(shape.nodes)):
        below[shape.nodes[node]] = node
    for row, branch in enumerate(shape.leaves):
        if branch >= 0:
            below[branch] = -2 - row
    return below


@kernel
def _predictions(vectors: Records, below: Ints, hidden: Records, seed: int) -> Ints:
    """For each hidden vector, a row drawn by the tree's chances, or -1."""
    rows, coins = np.empty(len(hidden), np.int32), 0
    for n in range(len(hidden)):
        vertex = 0
        while vertex >= 0:
            odds = np.exp(-dot(load(vectors, vertex), load(hidden, n)))
            vertex, coins = below[2 * vertex + (random_bits(seed, coins) * (1 + odds) < 2.0**64)], coins + 1
        rows[n] = -2 - vertex
    return rows


@kernel
def _summed_loss(vectors: Records, hidden: Records, targets: Targets) -> float:
    loss = 0.0
    for n in range(len(hidden)):
        for at in range(targets.offsets[n], targets.offsets[n + 1]):
            loss += np.logaddexp(0, -targets.signs[at] * dot(load(vectors, targets.rows[at]), load(hidden, n)))
    return loss


def rehearse(new: Coder, old: Coder, samples: Iterator[Floats], examples: int, top_rate: float, seed: int) -> None:
    """Train the new tree's vectors on about so many examples. `samples` gives hidden vectors, which it spoils."""
    rounds, below = -(-examples // SAMPLE), _children(old.shape)
    longest = max(longest_path(new.shape), longest_path(old.shape))
    for n, sample in zip(range(rounds if len(below) else 0), samples, strict=False):
        items = _predictions(as_rows(old.vectors), below, as_rows(sample), seed + n + 1)
        hidden, items = as_rows(sample[items >= 0]), items[items >= 0]
        targets = paths(new.shape, items, longest, 0, 0)
        if n == 0:
            before = _summed_loss(as_rows(old.vectors), hidden, paths(old.shape, items, longest, 0, 0))
            if _summed_loss(as_rows(new.vectors), hidden, targets) - before <= _CLOSE_ENOUGH * len(items):
                return
        rate = 1 / max(float(np.vdot(sample, sample)) / SAMPLE, 1 / top_rate)  # a higher one would overshoot
        contexts = Lists(np.arange(len(items), dtype=np.int32), np.arange(len(items) + 1, dtype=np.int32))
        rates = rate * (1 - n / rounds), rate * (1 - (n + 1) / rounds)
        train_binary(hidden, as_rows(new.vectors), contexts, targets, True, rates)
