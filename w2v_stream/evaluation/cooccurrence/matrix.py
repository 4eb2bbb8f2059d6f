"""The co-occurrence matrix."""

import numpy as np
from scipy.sparse import csr_array

from w2v_stream.native.arrays import Ints, Longs

MOST_PAIRS = 1 << 24
_PAIRS_AT_ONCE = 1 << 23


class Cooccurrences:
    """How often two tokens came within a window of each other, weighted by 1 / distance.

    Past `most_pairs` ordered pairs, the lightest are forgotten. `dropped` says how many.
    """

    def __init__(self, window: int, most_pairs: int = MOST_PAIRS) -> None:
        self._window, self._most = window, most_pairs
        self._backward = csr_array((0, 0), dtype=np.float32)  # a token's row has the tokens that came before it
        self.dropped = 0

    def add(self, tokens: Ints, places: Longs, depths: Longs) -> None:
        """Pair the tokens at some places with those before them, of which `depths` are in the same sentence."""
        step, distances = _PAIRS_AT_ONCE // self._window, np.arange(1, self._window + 1, dtype=np.int32)
        for start in range(0, len(places), step):
            here, reach = places[start : start + step], np.minimum(depths[start : start + step], self._window)
            offsets = np.r_[0, np.cumsum(reach)].astype(np.int32)
            back = np.broadcast_to(distances, (len(here), self._window))[distances <= reach[:, None]]
            own, earlier = tokens[here], tokens[here.repeat(reach) - back]
            size = max(self._backward.shape[0], own.max() + 1, earlier.max(initial=0) + 1)
            contexts = csr_array((1 / back.astype(np.float32), earlier, offsets), (len(here), size))
            owners = csr_array(
                (np.ones(len(here), np.float32), own, np.arange(len(here) + 1, dtype=np.int32)), contexts.shape
            )
            self._backward.resize(size, size)
            self._backward += owners.T.tocsr() @ contexts  # which adds up each token's contexts with no sorting
            self._prune()

    def matrix(self) -> csr_array:
        """Symmetric, with a row for each token up to the highest that was added."""
        return self._backward + self._backward.T

    def _prune(self) -> None:
        if (excess := self._backward.nnz - self._most) > 0:
            self._backward.data[np.argpartition(self._backward.data, excess - 1)[:excess]] = 0
            self._backward.eliminate_zeros()
            self.dropped += excess
