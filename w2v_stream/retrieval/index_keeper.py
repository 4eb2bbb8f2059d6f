"""The thread that builds an index and keeps it true. It runs only while there is work, on one core."""

import atexit
import logging
import math
import os
import threading
import weakref
from typing import TYPE_CHECKING

from w2v_stream.native.arrays import Ints, Records
from w2v_stream.retrieval.search import Reach

if TYPE_CHECKING:
    from w2v_stream.retrieval.index_cells import Cells, Steps

log = logging.getLogger(__name__)

_MEASURE_AFTER, _RETRAIN_AFTER = 0.05, 0.25  # churn, as shares of the rows
_WORN = 1.5  # cells are trained anew once a query costs this many times what it did at first
_keepers = weakref.WeakSet["Keeper"]()
_queue, _turn = threading.Lock(), threading.Lock()


class Keeper:
    def __init__(self, vectors: Records) -> None:
        self.ready: tuple[Cells, list[Reach]] | None = None
        self._next: Cells | None = None  # being built
        self._vectors = vectors
        self._measured_at, self._first_cost = 0.0, math.inf
        self._lock, self._is_stopped, self._is_working = threading.Lock(), False, False
        self._thread: threading.Thread
        self._wake()
        _keepers.add(self)

    def update(self, vectors: Records, rows: Ints) -> None:
        with self._lock:
            self._vectors = vectors
            for cells in (self.ready and self.ready[0], self._next):
                if cells is not None:
                    cells.note(rows)
            if len(rows):
                self._wake()

    def wait(self, timeout: float | None = None) -> bool:
        """Whether the work was done in time."""
        thread = self.resume()
        thread.join(timeout)
        return not thread.is_alive()

    def resume(self) -> threading.Thread:
        """A forked process has lost the thread."""
        with self._lock:
            self._wake()
            return self._thread

    def stop(self) -> None:
        self._is_stopped = True

    def _wake(self) -> None:
        if not (self._is_stopped or (self._is_working and self._thread.is_alive())):
            self._is_working, self._thread = True, threading.Thread(target=self._run, name="index", daemon=True)
            self._thread.start()

    def _run(self) -> None:
        try:
            steps = self._work()
            while not self._is_stopped:
                _take_turn()
                try:
                    next(steps)
                finally:
                    _turn.release()
        except StopIteration:
            pass
        except Exception:
            log.exception("the search index failed, so queries scan all vectors")
            self.ready, self._next, self._is_stopped = None, None, True

    def _work(self) -> "Steps":
        import faiss

        faiss.omp_set_num_threads(1)  # for this thread alone
        while True:
            yield from self._catch_up()
            for _ in self._improve():
                yield
                yield from self._catch_up()
            with self._lock:
                if self.ready and not len(self.ready[0].unfiled) and not self._is_due(self.ready[0]):
                    self._is_working = False
                    return

    def _catch_up(self, cells: "Cells | None" = None) -> "Steps":
        if cells is None and self.ready:
            cells = self.ready[0]
        if cells is not None and len(cells.unfiled):
            rows = cells.take_noted()  # first, since the vectors may grow in between
            yield from cells.file(self._vectors["lanes"], rows)

    def _is_due(self, cells: "Cells") -> bool:
        return cells.churn - self._measured_at > _MEASURE_AFTER * len(cells)

    def _improve(self) -> "Steps":
        from w2v_stream.retrieval.index_cells import Cells
        from w2v_stream.retrieval.index_tuning import measure

        if self.ready:
            if not self._is_due(self.ready[0]):
                return
            cells = self.ready[0]
            self._measured_at = cells.churn
            reaches = yield from measure(cells, self._vectors)
            self.ready = cells, reaches
            if cells.churn < _RETRAIN_AFTER * len(cells) or _cost(reaches) < _WORN * self._first_cost:
                return
        with self._lock:
            self._next = cells = Cells(self._vectors["lanes"].shape[1])
        yield from cells.build(self._vectors["lanes"])
        yield from self._catch_up(cells)
        self._measured_at = cells.churn
        reaches = yield from measure(cells, self._vectors)
        yield from self._catch_up(cells)
        with self._lock:
            self.ready, self._next, self._first_cost = (cells, reaches), None, _cost(reaches)


def _cost(reaches: list[Reach]) -> float:
    return reaches[0].cost if reaches else math.inf


def _take_turn() -> None:
    """All indexes share one core, and a fork waits for the end of a step, so that its child inherits no held lock."""
    with _queue:  # or whoever has just had a turn would take the next one too
        _turn.acquire()


def _after_fork_in_child() -> None:
    global _queue, _turn
    _queue, _turn = threading.Lock(), threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take_turn, after_in_parent=lambda: _turn.release(), after_in_child=_after_fork_in_child)


@atexit.register
def _stop_all() -> None:
    """A thread that is inside faiss while the interpreter ends would abort the process."""
    for keeper in list(_keepers):
        keeper.stop()
        keeper._thread.join()
