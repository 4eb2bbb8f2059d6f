"""The input vectors, and how often each item's events are learnt."""

import numpy as np

from w2v_stream.errors import InputError
from w2v_stream.learning.noise import next_rebuild
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.word2vec.windows import chances_to_keep
from w2v_stream.native.arrays import Arrays, Doubles, Floats, Ints, Keys, Mask, with_room
from w2v_stream.native.hashing import random_bits
from w2v_stream.native.jit import kernel
from w2v_stream.native.lanes import padded, padded_copy


@kernel
def _enlist(keep: Floats, rows: Ints, served: Mask) -> Ints:
    enlisted, count = np.empty_like(rows), 0
    for row in rows:
        if (keep[row] == 0) & served[row]:
            keep[row], enlisted[count], count = 1, row, count + 1
    return enlisted[:count].copy()


@kernel
def _initialise(matrix: Floats, rows: Ints, keys: Keys, dim: int, seed: int) -> None:
    for row in rows:
        vector, key = matrix[row], keys[row] ^ np.uint64(seed)
        for at in range(dim):
            vector[at] = np.int32(random_bits(key, at)) * np.float32(2.0**-31 / dim)


class Inputs:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self.matrix = np.zeros((0, padded(settings.dim)), np.float32)
        self.keep = np.zeros(0, np.float32)  # the chance that an event is learnt; 0 for a row that takes no part
        self.due = 0  # the number of events at which the next `recount` comes
        self.extent = 0

    def enlist(self, rows: Ints, served: Mask) -> Ints:
        """Let the rows that are newly served take part, and return them."""
        self.keep = with_room(self.keep, len(served))
        return _enlist(self.keep, rows, served)

    def admit(self, rows: Ints, keys: Keys) -> None:
        """Give rows a small random vector, which depends on their item's id and the seed alone."""
        self.matrix, self.extent = with_room(self.matrix, len(keys)), len(keys)
        _initialise(self.matrix, rows, keys, self._settings.dim, self._settings.seed)

    def forget(self, rows: Ints) -> None:
        self.matrix[rows] = self.keep[rows] = self.due = 0

    def recount(self, shares: Doubles, now: int) -> None:
        rows = np.flatnonzero(shares)
        self.keep[rows] = np.maximum(chances_to_keep(shares[rows], self._settings.sample), 1e-30)
        self.due = next_rebuild(now, len(shares))

    def arrays(self) -> Arrays:
        vectors = self.matrix[: self.extent, : self._settings.dim]
        return {"vectors": vectors, "keep": self.keep[: self.extent], "due": np.array([self.due])}

    def restore(self, arrays: Arrays) -> None:
        self.extent, dim = arrays["vectors"].shape
        if dim != self._settings.dim:
            raise InputError(f"dim is {self._settings.dim}, but the stored model has {dim}")
        self.matrix, self.keep, self.due = padded_copy(arrays["vectors"]), arrays["keep"].copy(), int(arrays["due"][0])
