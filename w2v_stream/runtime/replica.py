"""A store's newest snapshot, kept in memory."""

import logging
from collections.abc import Iterator

from prometheus_client import Metric

from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.runtime.metrics import age, counter, gauge
from w2v_stream.runtime.periodic import Periodic
from w2v_stream.storage.snapshots import Head, SnapshotStore

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1


class Replica:
    """Follows a store in the background. Whatever happens to the store, the last whole snapshot stays."""

    def __init__(self, store: SnapshotStore) -> None:
        self.current: tuple[Head, Snapshot] | None = None  # swapped as one, so that an answer names its own generation
        self.following = Periodic(f"following {store}", self._refresh, _POLL_SECONDS)
        self._store = store

    def collect(self) -> Iterator[Metric]:
        head, snapshot = self.current or (None, ())
        published_at = head.generation / 1000 if head else None
        yield gauge("served_snapshot_age_seconds", "Time since the served snapshot was published", age(published_at))
        yield gauge("served_generation", "Generation of the served snapshot", head.generation if head else 0)
        yield gauge("served_items", "Items in the served snapshot", len(snapshot))
        yield gauge("follow_up", "1 unless the last attempt to read the store failed", self.following.problem is None)
        yield counter("follow_failures", "Attempts to read the store that failed", self.following.failures)

    def _refresh(self) -> None:
        newest = self._store.head()
        if newest is None or (self.current and self.current[0] == newest):
            return
        head, arrays = self._store.read()
        snapshot = Snapshot.from_arrays(arrays)
        snapshot.warm_up()
        if self.current is None:
            log.info("serving generation %d, with %d items", head.generation, len(snapshot))
        self.current = head, snapshot
