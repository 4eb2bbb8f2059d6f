"""The hierarchical softmax, on a Huffman tree that follows the stream."""

import math
from typing import Any

import numpy as np

from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.word2vec.carry import carried
from w2v_stream.learning.word2vec.huffman import ABSENT, Shape, branches_of, reshaped
from w2v_stream.learning.word2vec.objectives import Job, Objective
from w2v_stream.learning.word2vec.step import Targets, index, train_binary
from w2v_stream.native.arrays import Arrays, Doubles, Floats, Ints, Records, with_room
from w2v_stream.native.jit import kernel
from w2v_stream.native.lanes import REGISTER, as_rows

_SAMPLE = 4096  # input vectors that stand for all at a rebuild
_TOP = 512  # the nodes nearest the root, which threads would fight over


@kernel
def _paths(shape: Shape, items: Ints, longest: int, top: int, copy: int) -> Targets:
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


class Tree(Objective):
    """The output matrix has a row for each inner node, and an item's targets are the branches that lead to it.

    A new item shares the place of a rare one, its host, under a new node. The tree is rebuilt when it runs out of
    hosts, when items have left, and after so many events that the rebuild's cost is small beside theirs.
    """

    steady_rate = 0.25  # every node of a path has a large error, so a step is noisier than with the other objectives

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._leaves, self._nodes, self._hosts = np.zeros((3, 0), np.int32)
        self._rows = self._longest = self._due = self._rebuilds = 0
        self._mean_length = math.nan
        self._threads, self._copies = 1, list[int]()  # where in the matrix there is room for a copy of the top

    @property
    def shape(self) -> Shape:
        return Shape(self._leaves[: self._rows], self._nodes[: self.extent])

    def admit(self, rows: Ints, extent: int) -> None:
        self._leaves = with_room(self._leaves, extent)
        self._leaves[self._rows : extent], self._rows = ABSENT, extent
        if len(rows) > len(self._hosts):
            self._expire()
            return
        hosts, self._hosts = np.split(self._hosts, [len(rows)])
        nodes = np.arange(self.extent, self.extent + len(rows))
        super().admit(rows, self.extent + len(rows))
        self._nodes = with_room(self._nodes, self.extent)
        self._nodes[nodes], self._leaves[hosts], self._leaves[rows] = self._leaves[hosts], 2 * nodes, 2 * nodes + 1

    def forget(self, rows: Ints) -> None:
        if (self._leaves[rows] != ABSENT).any():
            self._leaves[rows] = ABSENT
            self._expire()

    def recount(self, shares: Doubles, inputs: Floats, now: int) -> None:
        rows = np.flatnonzero(shares).astype(np.int32)
        if now >= self._due:
            self._rebuild(rows, shares, inputs)
            self._due = now + min(now // 2 + 1, max(1 << 18, 32 * len(rows)))
        lengths = branches_of(self.shape.nodes)[0][self._leaves[rows]]
        self._longest, self._mean_length = int(lengths.max()) + 1, float(np.average(lengths, weights=shares[rows]))

    def is_stale(self) -> bool:
        return self._due == 0

    def prepare(self, threads: int) -> None:
        self._threads, self._copies = threads, [self.extent + n * _TOP for n in range(threads)]
        self.matrix = with_room(self.matrix, self.extent + threads * _TOP * (threads > 1))

    def train(self, inputs: Records, job: Job) -> tuple[float, int]:
        """All paths share the top nodes, so each thread works on its own copy of them, and the moves are averaged."""
        matrix, start = self.matrix, self._copies.pop()
        top = min(_TOP, self.extent) if self._threads > 1 else 0
        before, own = matrix[:top].copy(), matrix[start : start + top]
        own[:] = before
        try:
            targets = _paths(self.shape, job.centres, self._longest, top, start)
            return train_binary(inputs, as_rows(matrix), job.contexts, targets, self._cbow, job.rates)
        finally:
            matrix[:top] += (own - before) / self._threads
            own[:] = 0
            self._copies.append(start)

    def vectors(self, rows: Ints | slice) -> Floats:
        return super().vectors(slice(self.extent))

    def stats(self) -> dict[str, Any]:
        return {"tree_rebuilds": self._rebuilds, "mean_code_length": self._mean_length}

    def arrays(self) -> Arrays:
        counters, mean = np.array([self._longest, self._due, self._rebuilds]), np.array([self._mean_length])
        return super().arrays() | self.shape._asdict() | {"hosts": self._hosts, "counters": counters, "mean": mean}

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._leaves, self._nodes, self._hosts = (arrays[name].copy() for name in ("leaves", "nodes", "hosts"))
        self._longest, self._due, self._rebuilds = arrays["counters"].tolist()
        self._rows, self._mean_length = len(self._leaves), float(arrays["mean"][0])

    def _expire(self) -> None:
        self._hosts, self._due = self._hosts[:0], 0

    def _rebuild(self, rows: Ints, shares: Doubles, inputs: Floats) -> None:
        old, weights = self.shape, shares[rows]
        new = reshaped(old, rows, weights)
        sample = rows[np.searchsorted(np.cumsum(weights), (np.arange(_SAMPLE) + 0.5) * (weights.sum() / _SAMPLE))]
        self.matrix = carried(self.matrix, old, new, shares, inputs[sample])
        (self._leaves, self._nodes), self.extent = new, len(new.nodes)
        self._hosts = rows[np.argsort(weights, kind="stable")[: len(rows) // 4]]
        self._rebuilds += 1
