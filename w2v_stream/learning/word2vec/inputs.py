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
def _admit(matrix: Floats, keep: Floats, rows: Ints, served: Mask, keys: Keys, dim: int, seed: int) -> Ints:
    admitted, count = np.empty_like(rows), 0
    for row in rows:
        if (keep[row] == 0) & served[row]:
            for at in range(dim):
                matrix[row, at] = np.int32(random_bits(keys[row] ^ np.uint64(seed), at)) * np.float32(2.0**-31 / dim)
            keep[row], admitted[count], count = 1, row, count + 1
    return admitted[:count]


class Inputs:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self.matrix = np.zeros((0, padded(settings.dim)), np.float32)
        self.keep = np.zeros(0, np.float32)  # the chance that an event is learnt; 0 for a row that takes no part
        self.due = 0  # the number of events at which the next `recount` comes
        self._extent = 0

    def admit(self, rows: Ints, served: Mask, keys: Keys) -> Ints:
        """Give the rows that are newly served a small random vector, by their id and the seed, and return them."""
        self._extent = len(keys)
        self.matrix, self.keep = with_room(self.matrix, len(keys)), with_room(self.keep, len(keys))
        return _admit(self.matrix, self.keep, rows, served, keys, self._settings.dim, self._settings.seed)

    def forget(self, rows: Ints) -> None:
        self.matrix[rows] = self.keep[rows] = self.due = 0

    def recount(self, shares: Doubles, now: int) -> None:
        rows = np.flatnonzero(shares)
        self.keep[rows] = np.maximum(chances_to_keep(shares[rows], self._settings.sample), 1e-30)
        self.due = next_rebuild(now, len(shares))

    def arrays(self) -> Arrays:
        vectors = self.matrix[: self._extent, : self._settings.dim]
        return {"vectors": vectors, "keep": self.keep[: self._extent], "due": np.array([self.due])}

    def restore(self, arrays: Arrays) -> None:
        self._extent, dim = arrays["vectors"].shape
        if dim != self._settings.dim:
            raise InputError(f"dim is {self._settings.dim}, but the stored model has {dim}")
        self.matrix, self.keep, self.due = padded_copy(arrays["vectors"]), arrays["keep"].copy(), int(arrays["due"][0])
