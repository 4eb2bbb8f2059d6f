"""What an example's item is told apart from: noise, or all other items. The third objective is in `tree`."""

from typing import Any

import numpy as np

from w2v_stream.learning.alias import draws
from w2v_stream.learning.noise import Noise
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.word2vec.step import Targets
from w2v_stream.native.arrays import Arrays, Doubles, Floats, Ints, prefixed, under, with_room
from w2v_stream.native.jit import kernel
from w2v_stream.native.lanes import padded, padded_copy


class Objective:
    """Owns the output matrix. Unless a subclass says otherwise, that has a row for each item, which starts at zero."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self.matrix = np.zeros((0, padded(settings.dim)), np.float32)
        self._extent = 0

    def admit(self, rows: Ints, extent: int) -> None:
        """These rows take part from now on. No row reaches `extent`."""
        self.matrix, self._extent = with_room(self.matrix, extent), extent

    def forget(self, rows: Ints) -> None:
        """These rows take no further part. `recount` comes before any more targets are asked for."""
        self.matrix[rows] = 0

    def recount(self, shares: Doubles, inputs: Floats, now: int) -> None:
        """Follow each row's share of the events, which is 0 if it takes no part."""

    def is_stale(self) -> bool:
        """Whether `recount` must come before any more targets are asked for."""
        return False

    def targets(self, items: Ints, seed: int) -> Targets:
        raise NotImplementedError

    def vectors(self, rows: Ints) -> Floats:
        """A copy of the output vectors, for a snapshot of these rows."""
        return self.matrix.take(rows, axis=0)[:, : self._settings.dim]

    def stats(self) -> dict[str, Any]:
        return {}

    def arrays(self) -> Arrays:
        return {"vectors": self.matrix[: self._extent, : self._settings.dim]}

    def restore(self, arrays: Arrays) -> None:
        self.matrix, self._extent = padded_copy(arrays["vectors"]), len(arrays["vectors"])


@kernel
def _with_noise(items: Ints, noise: Ints, negatives: int) -> Targets:
    codes, offsets, size = np.empty(len(items) + len(noise), np.int32), np.zeros(len(items) + 1, np.int32), 0
    for n, item in enumerate(items):
        codes[size] = 2 * item + 1
        size += 1
        for at in range(n * negatives, (n + 1) * negatives):
            codes[size] = 2 * noise[at]
            size += noise[at] != item
        offsets[n + 1] = size
    return Targets(codes, offsets, False, negatives + 1)


class NegativeSampling(Objective):
    """The items of a window share their noise items, which saves most of the trips to memory (Ji et al. 2016)."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._noise = Noise(settings.noise_exponent)

    def recount(self, shares: Doubles, inputs: Floats, now: int) -> None:
        with np.errstate(divide="ignore"):
            self._noise.rebuild(np.log2(shares, dtype=np.float32), now)

    def targets(self, items: Ints, seed: int) -> Targets:
        negatives = self._settings.negatives
        return _with_noise(items, draws(self._noise.table, seed, 0, len(items) * negatives), negatives)

    def stats(self) -> dict[str, Any]:
        return {"noise_rebuilds": self._noise.rebuilds}

    def arrays(self) -> Arrays:
        return super().arrays() | prefixed("noise", self._noise.arrays())

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._noise.restore(under("noise", arrays))


class FullSoftmax(Objective):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._rows = np.zeros(0, np.int32)

    def admit(self, rows: Ints, extent: int) -> None:
        super().admit(rows, extent)
        self._rows = np.append(self._rows, rows)

    def forget(self, rows: Ints) -> None:
        super().forget(rows)
        self._rows = self._rows[~np.isin(self._rows, rows)]

    def targets(self, items: Ints, seed: int) -> Targets:
        return Targets(2 * self._rows, items[:0], True, len(self._rows))

    def arrays(self) -> Arrays:
        return super().arrays() | {"rows": self._rows}

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._rows = arrays["rows"].copy()
