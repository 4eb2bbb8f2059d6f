"""The recent mean of the training loss."""

import math
import threading
from collections.abc import Callable

import numpy as np

from w2v_stream.native.arrays import Arrays

_MEMORY = 5000  # measurements


class RecentLoss:
    """A decayed sum and count in float64, so it never stops moving however long the stream."""

    def __init__(self) -> None:
        self._sum = self._count = 0.0
        self._lock = threading.Lock()

    def run(self, job: Callable[[], tuple[float, int]]) -> None:
        """Run a training job, which returns its summed loss and the number of measurements in that."""
        self.add(*job())

    def add(self, loss: float, count: int) -> None:
        keep = math.exp(-count / _MEMORY)
        with self._lock:
            self._sum, self._count = self._sum * keep + loss, self._count * keep + count

    def mean(self) -> float:
        return self._sum / self._count if self._count else math.nan

    def arrays(self) -> Arrays:
        return {"sums": np.array([self._sum, self._count])}

    def restore(self, arrays: Arrays) -> None:
        self._sum, self._count = arrays["sums"].tolist()
