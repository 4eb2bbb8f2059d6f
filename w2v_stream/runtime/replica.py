"""A store's newest generation, kept in memory."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from prometheus_client import Metric

from w2v_stream.errors import NotReadyError, StorageError
from w2v_stream.live.snapshot import LiveSnapshot
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.runtime.metrics import age, counter, gauge
from w2v_stream.runtime.periodic import Periodic
from w2v_stream.runtime.turns import Turns
from w2v_stream.storage.blocks import DamagedError
from w2v_stream.storage.report import EVERY_SECONDS, Report
from w2v_stream.storage.snapshots import Head, SnapshotStore

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05


class Replica:
    """Follows a store in the background. Whatever happens to the store, the last whole generation stays.

    `with replica as (head, snapshot)` holds one generation still. Keep it short, and neither nest nor await in it.
    """

    def __init__(self, store: SnapshotStore) -> None:
        self.current: tuple[Head, Snapshot] | None = None  # outside `with`, only the head and `len` may be used
        self.report: Report | None = None  # the learner's latest; it stays when the store loses it
        self._report_due = 0.0
        self.loads = 0
        self.busy = threading.Lock()  # held while it reads the store
        self._turns = Turns()
        self.following = Periodic(f"following {store}", self.refresh, _POLL_SECONDS, cpu_share=0.5)
        self._store, self._is_empty = store, False

    def __str__(self) -> str:
        return str(self._store)

    def __enter__(self) -> tuple[Head, Snapshot]:
        self._turns.enter()
        if (current := self.current) is None:
            self._turns.leave()
            cause = "the store cannot be read" if self.following.problem else "none is published and loaded yet"
            raise NotReadyError(f"no snapshot to answer from: {cause}")
        return current

    def __exit__(self, *_: object) -> None:
        self._turns.leave()

    @property
    def problem(self) -> str | None:
        """What keeps this replica from the newest generation, as a sentence."""
        if cause := self.following.cause:
            return f"The store of snapshots cannot be read: {cause}."
        if self.current is None:
            return "No snapshot is published and loaded yet."
        return "The store has lost its snapshot; answers come from the last one loaded." if self._is_empty else None

    @property
    def problems(self) -> list[str]:
        """Its own, and the learner's."""
        report, own = self.report, list(filter(None, [self.problem]))
        if report and report.is_overdue:
            return [*own, f"The learner has not reported for {report.age:.0f} seconds."]
        return [*own, *(report.problems if report else ())]

    def collect(self) -> Iterator[Metric]:
        head, snapshot = self.current or (None, ())
        published_at = head.generation / 1000 if head else None
        yield gauge("served_snapshot_age_seconds", "Time since the served snapshot was published", age(published_at))
        yield gauge("served_generation", "Generation of the served snapshot", head.generation if head else 0)
        yield gauge("served_items", "Items in the served snapshot", len(snapshot))
        yield gauge("follow_up", "1 unless the last attempt to read the store failed", self.following.problem is None)
        yield counter("follow_failures", "Attempts to read the store that failed", self.following.failures)
        yield counter("follow_loads", "Whole snapshots loaded, as against deltas applied", self.loads)

    def wait(self, seconds: float) -> bool:
        """Whether there is a model by then. One that is being loaded at that time is waited for."""
        deadline, failures = time.monotonic() + seconds, self.following.failures
        while self.current is None:
            has_looked = self._is_empty or self.following.failures > failures
            if time.monotonic() > deadline and has_looked:
                with self.busy:
                    break
            time.sleep(0.01)
        return self.current is not None

    def close(self) -> None:
        self.following.stop()
        self._store.close()
        self.current, self._is_empty = None, True

    def refresh(self) -> None:
        with self.busy:
            self._read_report()
            self._catch_up()

    def _read_report(self) -> None:
        if time.monotonic() >= self._report_due:
            self._report_due = time.monotonic() + EVERY_SECONDS / 2
            with suppress(DamagedError):  # no reason to stop following
                self.report = self._store.read_report() or self.report

    def _catch_up(self) -> None:
        newest = self._store.head()
        self._is_empty = newest is None
        if newest is None:
            return
        if self.current:
            head, snapshot = self.current
            if (head.model_id, head.generation) == (newest.model_id, newest.generation):
                return
            if isinstance(snapshot, LiveSnapshot) and head.series == newest.series:
                try:
                    for head, delta in self._store.deltas(self.current[0], newest):
                        snapshot.apply(delta, self._becoming(head, snapshot))
                    return
                except DamagedError:
                    if newest.base <= head.generation:  # the base would be a step back
                        raise
        self._load()

    def _load(self) -> None:
        head, arrays = self._store.read()
        snapshot = LiveSnapshot(arrays) if head.series else Snapshot.from_arrays(arrays)
        del arrays
        if isinstance(snapshot, LiveSnapshot):
            with suppress(StorageError):  # what was reached is a whole generation, and the next turn goes on from it
                newest = self._store.head()
                for head, delta in self._store.deltas(head, newest) if newest else ():  # noqa: B007, B020
                    snapshot.apply(delta, nullcontext())
        snapshot.warm_up()
        if self.current is None:
            log.info("serving generation %d, with %d items", head.generation, len(snapshot))
        self.current, self.loads = (head, snapshot), self.loads + 1

    @contextmanager
    def _becoming(self, head: Head, snapshot: Snapshot) -> Iterator[None]:
        with self._turns.alone():
            try:
                yield
            except BaseException:
                self.current = None  # it is half changed, and is loaded anew
                raise
            self.current = head, snapshot
