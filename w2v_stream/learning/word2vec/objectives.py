"""What an example's item is told apart from: noise, or all other items. The third objective is in `tree`."""

from typing import Any, NamedTuple

import numpy as np

from w2v_stream.learning.alias import draws
from w2v_stream.learning.noise import Noise
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.word2vec.step import Targets, index, train_binary, train_softmax
from w2v_stream.learning.word2vec.windows import Lists
from w2v_stream.native.arrays import Arrays, Doubles, Floats, Ints, Records, prefixed, under, with_room
from w2v_stream.native.jit import kernel
from w2v_stream.native.lanes import REGISTER, as_rows, padded, padded_copy, short_loop


class Job(NamedTuple):
    """The examples of a stretch of events."""

    centres: Ints
    contexts: Lists
    rates: tuple[float, float]  # at its start and at its end
    seed: int


class Objective:
    """Owns the output matrix. Unless a subclass says otherwise, that has a row for each item, which starts at zero."""

    steady_rate = 0.5  # the share of `learning_rate` at which an endless stream learns

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._cbow = settings, settings.architecture == "cbow"
        self.matrix = np.zeros((0, padded(settings.dim)), np.float32)
        self.extent = 0

    def admit(self, rows: Ints, extent: int) -> None:
        """These rows take part from now on. No row reaches `extent`."""
        self.matrix, self.extent = with_room(self.matrix, extent), extent

    def forget(self, rows: Ints) -> None:
        """These rows take no further part. `recount` comes before `train`."""
        self.matrix[rows] = 0

    def recount(self, shares: Doubles, inputs: Floats, now: int) -> None:
        """Follow each row's share of the events, which is 0 if it takes no part."""

    def is_stale(self) -> bool:
        """Whether `recount` must come before `train`."""
        return False

    def prepare(self, threads: int) -> None:
        """So many calls of `train` are about to run side by side."""

    def train(self, inputs: Records, job: Job) -> tuple[float, int]:
        """Return the summed loss of a sample of the predictions, and its size."""
        raise NotImplementedError

    def vectors(self, rows: Ints | slice) -> Floats:
        """The output vectors for a snapshot of these rows, which may be a view."""
        return self.matrix[rows, : self._settings.dim]

    def stats(self) -> dict[str, Any]:
        return {}

    def arrays(self) -> Arrays:
        return {"vectors": self.matrix[: self.extent, : self._settings.dim]}

    def restore(self, arrays: Arrays) -> None:
        self.matrix, self.extent = padded_copy(arrays["vectors"]), len(arrays["vectors"])


@kernel
def _with_noise(centres: Ints, noise: Ints, negatives: int) -> Targets:
    """Each centre, and then its noise items. One that is the centre itself counts for nothing."""
    most = negatives + 1
    rows, signs = np.empty(len(centres) * most, np.int32), np.zeros(len(centres) * most + REGISTER, np.float32)
    for n, centre in enumerate(centres):
        rows[n * most], signs[n * most] = centre, 1
        for at in range(negatives):
            short_loop()
            row, place = noise[index(n * negatives + at)], index(n * most + 1 + at)
            rows[place], signs[place] = row, -(row != centre)
    return Targets(rows, np.arange(0, len(rows) + 1, most, dtype=np.int32), signs, most)


class NegativeSampling(Objective):
    """The items of a window share their noise items, which saves most of the trips to memory."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._noise = Noise(settings.noise_exponent)

    def recount(self, shares: Doubles, inputs: Floats, now: int) -> None:
        with np.errstate(divide="ignore"):
            self._noise.rebuild(np.log2(shares, dtype=np.float32), now)

    def train(self, inputs: Records, job: Job) -> tuple[float, int]:
        negatives = self._settings.negatives
        noise = draws(self._noise.table, job.seed, 0, len(job.centres) * negatives)
        targets = _with_noise(job.centres, noise, negatives)
        return train_binary(inputs, as_rows(self.matrix), job.contexts, targets, self._cbow, job.rates)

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
        self._rows = np.union1d(self._rows, rows)

    def forget(self, rows: Ints) -> None:
        super().forget(rows)
        self._rows = self._rows[~np.isin(self._rows, rows)]

    def train(self, inputs: Records, job: Job) -> tuple[float, int]:
        return train_softmax(inputs, as_rows(self.matrix), job.contexts, job.centres, self._rows, self._cbow, job.rates)

    def arrays(self) -> Arrays:
        return super().arrays() | {"rows": self._rows}

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._rows = arrays["rows"].copy()
