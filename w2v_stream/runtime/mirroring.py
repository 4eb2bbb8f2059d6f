"""The mirror as a service. It follows the store like an API's replica, so the learner never knows of it."""

import logging
import signal
import threading
from collections.abc import Iterator

from prometheus_client import Metric

from w2v_stream.runtime.metrics import counter, gauge
from w2v_stream.runtime.mirror import STEP_SECONDS, Mirror
from w2v_stream.runtime.monitor import Monitor
from w2v_stream.runtime.periodic import Periodic
from w2v_stream.runtime.replica import Replica
from w2v_stream.runtime.settings import MirrorSettings
from w2v_stream.storage.connection import Connection
from w2v_stream.storage.snapshots import SnapshotStore

log = logging.getLogger(__name__)


class Mirroring:
    """Following and writing take turns on one thread, so the snapshot holds still for each step."""

    def __init__(self, store: SnapshotStore, connection: Connection, settings: MirrorSettings) -> None:
        self._replica, self._mirror = Replica(store), Mirror(connection, settings)
        self.steps = Periodic(f"mirroring to {connection}", self._step, STEP_SECONDS, cpu_share=0.5)

    def problems(self) -> list[str]:
        return list(filter(None, [self._replica.problem, self.steps.complaint]))

    def collect(self) -> Iterator[Metric]:
        yield from self._replica.collect()
        yield from self._mirror.collect()
        yield gauge("mirror_up", "1 unless the last attempt to write the mirror failed", self.steps.problem is None)
        yield counter("mirror_failures", "Attempts to write the mirror that failed", self.steps.failures)

    def _step(self) -> None:
        self._replica.following.attempt()
        if self._replica.current:
            self._mirror.step(*self._replica.current)


def run_mirror(store: SnapshotStore, connection: Connection, settings: MirrorSettings) -> None:
    mirroring, stopping = Mirroring(store, connection, settings), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    with Monitor(settings.metrics_host, settings.metrics_port) as monitor:
        monitor.watch(mirroring.problems, mirroring)
        log.info("mirroring %s, with metrics on %s", store, monitor)
        mirroring.steps.start()
        stopping.wait()
        mirroring.steps.stop()
