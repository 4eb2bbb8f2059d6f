"""The stores that a learner supplies with snapshots and with its report."""

import threading
from collections.abc import Callable, Iterator

from msgspec.structs import replace
from prometheus_client import Metric

from w2v_stream.errors import StorageError
from w2v_stream.runtime.metrics import age, counter, gauge
from w2v_stream.runtime.periodic import Periodic
from w2v_stream.runtime.publisher import ForeignModelError, publisher_for
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.redis_store import RedisStore
from w2v_stream.storage.report import EVERY_SECONDS, Report
from w2v_stream.storage.snapshots import SnapshotStore
from w2v_stream.storage.state import State


class Outlets:
    """Each store has threads of its own, so that one which is slow or away holds up no other."""

    def __init__(
        self, settings: Settings, folder: ModelFolder, state: State, lock: threading.Lock, report: Callable[[], Report]
    ) -> None:
        self._report, take_over = report, settings.learner.take_over
        self._stores = _stores(settings, folder)
        self._publishers = {
            name: publisher_for(store, state, lock, take_over=take_over) for name, (store, _) in self._stores.items()
        }
        self._publishing = {
            name: Periodic(f"publishing to {name}", publisher.refresh, self._stores[name][1], publisher.CPU_SHARE)
            for name, publisher in self._publishers.items()
        }
        self.jobs = [*self._publishing.values(), *map(self._reporting, self._stores)]

    def check_owners(self) -> None:
        for publisher in self._publishers.values():
            try:
                publisher.check_owner()
            except ForeignModelError:
                raise
            except StorageError:
                continue  # a store that is away is no reason not to learn; it is checked again at each publish

    def have_tried(self) -> bool:
        """Whether each store has been given the model, or has failed to take it."""
        return all(job.attempts for job in self._publishing.values())

    def finish(self, *, once_more: bool) -> None:
        """Wait for what is under way, and perhaps publish and report once more."""
        for job in self.jobs:
            job.stop()
            if once_more:
                job.attempt()
        for publisher in self._publishers.values():
            publisher.close()

    def problems(self) -> list[str]:
        return [job.complaint for job in self._publishing.values() if job.complaint]

    def collect(self) -> Iterator[Metric]:
        ages = {name: age(publisher.published_at) for name, publisher in self._publishers.items()}
        counts = {name: publisher.publishes for name, publisher in self._publishers.items()}
        failures = {name: job.failures for name, job in self._publishing.items()}
        working = {name: job.problem is None for name, job in self._publishing.items()}
        yield gauge("snapshot_age_seconds", "Time since a snapshot was published", ages, "store")
        yield counter("snapshots", "Snapshots published", counts, "store")
        losses = {name: publisher.losses for name, publisher in self._publishers.items()}
        yield counter("snapshot_losses", "Times that the store had lost what was published", losses, "store")
        yield counter("snapshot_failures", "Attempts to publish that failed", failures, "store")
        yield gauge("store_up", "1 unless the last attempt to use the store failed", working, "store")

    def _reporting(self, name: str) -> Periodic:
        (store, _), publisher = self._stores[name], self._publishers[name]

        def write() -> None:
            publisher.check_owner()  # the report of another model's learner is not replaced either
            generation = publisher.head.generation if publisher.head else None
            store.write_report(replace(self._report(), generation=generation, snapshot_at=publisher.published_at))

        return Periodic(f"reporting to {name}", write, EVERY_SECONDS, cpu_share=0.01)  # it holds up learning


def _stores(settings: Settings, folder: ModelFolder) -> dict[str, tuple[SnapshotStore, float]]:
    """Where to publish, and how often. Beside Redis the folder still gets snapshots, so that it can be served."""
    often, seldom = settings.learner.publish_seconds, settings.learner.checkpoint_seconds
    if settings.redis.url is None:
        return {"folder": (folder.snapshots, often)}
    redis = RedisStore(settings.redis.url.get_secret_value(), settings.name)
    return {"redis": (redis, often), "folder": (folder.snapshots, seldom)}
