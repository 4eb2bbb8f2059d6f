"""How a snapshot finds the nearest vectors: by a scan, or through cells once there are some and they cost less."""

import threading
import weakref

import numpy as np

from w2v_stream.native.arrays import Floats, Ints, Records
from w2v_stream.retrieval.index_keeper import Keeper
from w2v_stream.retrieval.search import keep_best, nearest, nearest_cells, refine, with_spares

EXACT_UP_TO = 50_000  # items
_SCANS = 300  # take about as long as a build


class Index:
    """Finds nearest vectors. It may outlive a snapshot, and serve the next one after `update`."""

    def __init__(self, vectors: Records) -> None:
        self._vectors, self._scans, self._starting = vectors, 0, threading.Lock()
        self._keeper: Keeper | None = None

    @property
    def is_used(self) -> bool:
        """Whether cells are built, and were found to be quicker than a scan."""
        return bool(self._keeper and self._keeper.ready and self._keeper.ready[1])

    def start(self, items: int) -> None:
        """Begin to build in the background, if that many items need it."""
        with self._starting:
            if self._keeper is None and items > EXACT_UP_TO:
                _load_kernels(self._vectors[:1])
                self._keeper = Keeper(self._vectors)
                self._stop = weakref.finalize(self, self._keeper.stop)

    def wait(self, timeout: float | None = None) -> bool:
        """Whether all that was started is built, filed and measured within so many seconds."""
        return self._keeper is None or self._keeper.wait(timeout)

    def update(self, vectors: Records, rows: Ints) -> None:
        """Follow vectors of which `rows` changed, appeared or were freed. No query may run meanwhile."""
        before, self._vectors = self._vectors, vectors
        if self._keeper and (len(vectors) < len(before) or vectors.dtype != before.dtype):  # another model's
            self._stop()
            self._keeper = None
        elif self._keeper:
            self._keeper.update(vectors, rows)

    def nearest(self, among: Ints, query: Records, k: int, barred: Ints, exact: bool = False) -> tuple[Ints, Floats]:
        """The k of `among` that are nearest to `query[0]` and not `barred`, with their cosines. Both lists ascend.

        A filter is applied to the nearest of all rows, taken ever deeper until k qualify or a scan would cost less.
        So it keeps the recall that was measured for that depth, however it is related to the vectors.
        """
        if exact:
            pass
        elif self._keeper is None:
            self._scans += len(among) > EXACT_UP_TO
            if self._scans > _SCANS:
                self.start(len(among))
        elif ready := self._keeper.ready:
            cells, reaches = ready
            unfiled, wanted = cells.unfiled, (k + min(k, len(barred))) * len(cells) // (len(among) + 1)
            for depth, probes, cost in reaches:
                if cost + len(unfiled) > len(among) / 2:
                    break
                if depth >= wanted:
                    rough = cells.search(query, with_spares(depth), probes)
                    found = refine(self._vectors, among, query, k, barred, rough, unfiled)
                    if len(found[0]):
                        return found
        else:
            self._keeper.resume()
        return nearest(self._vectors, among, query, k, barred)


def _load_kernels(vectors: Records) -> None:
    """Loading holds the GIL, so it is left neither to the background nor to a later query."""
    none = np.zeros(0, np.int32)
    refine(vectors, none, vectors, 1, none, none.astype(np.int64), none)
    nearest_cells(vectors, vectors, 1)
    keep_best(np.zeros((1, 1), np.float32), vectors, vectors)
