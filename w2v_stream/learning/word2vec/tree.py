"""The hierarchical softmax, on a Huffman tree that follows the stream."""

import math
from itertools import count
from typing import Any

import numpy as np

from w2v_stream.learning.alias import alias_table, draws
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.word2vec.carry import carried
from w2v_stream.learning.word2vec.huffman import ABSENT, Shape, branches_of, longest_path, paths, reshaped
from w2v_stream.learning.word2vec.objectives import Job, Objective
from w2v_stream.learning.word2vec.rehearsal import SAMPLE, Coder, rehearse
from w2v_stream.learning.word2vec.step import train_binary
from w2v_stream.native.arrays import Arrays, Doubles, Floats, Ints, Records, with_room
from w2v_stream.native.lanes import as_rows

_REHEARSALS = 1 << 16  # examples at a rebuild, beside two for each item
_TOP = 512  # the nodes nearest the root, which threads would fight over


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
            self._rebuild(rows, shares, inputs, now)
            self._due = now + min(now // 2 + 1, max(1 << 18, 32 * len(rows)))
        lengths = branches_of(self.shape.nodes)[0][self._leaves[rows]]
        self._mean_length = float(np.average(lengths, weights=shares[rows]))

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
            targets = paths(self.shape, job.centres, self._longest, top, start)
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

    def _rebuild(self, rows: Ints, shares: Doubles, inputs: Floats, now: int) -> None:
        old, weights, table = Coder(self.shape, self.matrix), shares[rows], alias_table(shares.astype(np.float32))
        samples = (inputs.take(draws(table, now, n * SAMPLE, SAMPLE), axis=0) for n in count())
        shape = reshaped(old.shape, rows, weights)
        self.matrix = carried(old.vectors, old.shape, shape, shares, next(samples))
        events = min(now, _REHEARSALS + 2 * len(rows))
        rehearse(Coder(shape, self.matrix), old, samples, events, 2 * self._settings.learning_rate, now)
        (self._leaves, self._nodes), self.extent = shape, len(shape.nodes)
        self._hosts = rows[np.argsort(weights, kind="stable")[: len(rows) // 4]]
        self._longest = longest_path(shape) + 1  # with room for a newcomer
        self._rebuilds += 1
