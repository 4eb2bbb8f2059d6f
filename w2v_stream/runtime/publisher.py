"""Keeps a store supplied with the model's newest generation."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace

from w2v_stream.errors import StorageError
from w2v_stream.learning.deltas import Series, SeriesEndedError
from w2v_stream.native.arrays import Arrays
from w2v_stream.runtime.aside import aside
from w2v_stream.storage.blocks import DamagedError
from w2v_stream.storage.redis_store import RedisStore
from w2v_stream.storage.snapshots import Head, SnapshotStore
from w2v_stream.storage.state import State

log = logging.getLogger(__name__)

FEWEST_LOG_BYTES = 4 << 20  # of deltas, before they are worth a new base
GRACE_MILLISECONDS = 3000  # deltas from so long before a base are kept for the replicas that have yet to read them


class ForeignModelError(StorageError):
    """The store holds a model that is not this learner's."""


class Publisher:
    """Publishes whole snapshots. The model is touched only under `lock`.

    `take_over` holds for one publish only, so that two learners that both have it do not take turns.
    """

    CPU_SHARE = 0.1  # of a core; past it, publishing comes less often

    def __init__(self, store: SnapshotStore, state: State, lock: threading.Lock, *, take_over: bool = False) -> None:
        self.head: Head | None = None
        self.published_at: float | None = None
        self.publishes = self.losses = 0
        self._store, self._lock, self._take_over = store, lock, take_over
        self._model, self._model_id = state.model, state.model_id
        self._revision: int | None = None

    def check_owner(self) -> Head | None:
        """The store's newest generation, if this model may follow it."""
        try:
            current = self._store.head()
        except DamagedError:
            return None
        if current and current.model_id != self._model_id and not self._take_over:
            raise ForeignModelError(
                f"{self._store} holds another learner's model: start with that learner's folder, "
                "choose another --name, or give --take-over to replace it"
            )
        return current

    def refresh(self) -> None:
        """Publish if the model has changed, or the store has lost what was published."""
        current, revision = self.check_owner(), self._model.revision
        if revision != self._revision or self._is_lost(current):
            head = Head.following(current or self.head, self._model_id)
            with self._lock:
                staging = self._stage(head, lambda: self._model.view().arrays(), current)
            self._commit(head, staging())
            self._revision = revision

    def close(self) -> None:
        """Wait for what is under way."""

    def _is_lost(self, current: Head | None) -> bool:
        if self.head is None or (current == self.head and self._store.holds(self.head)):
            return False
        log.warning("%s has lost the snapshot; publishing it again", self._store)
        self.losses += 1
        return True

    def _stage(self, head: Head, take: Callable[[], Arrays], current: Head | None) -> Callable[[], Any]:
        """An empty model replaces nothing but its own snapshot, whose items have then been removed."""
        is_own = current is not None and current.model_id == self._model_id
        return aside(
            take,
            lambda arrays: self._store.stage(head, arrays) if is_own or arrays["served"].any() else None,
            fork=self._model.is_large,
        )

    def _commit(self, head: Head, staged: Any) -> None:
        if staged is not None:
            self._store.commit(staged)
            if not self._store.holds(head):
                raise StorageError(f"{self._store} lost the snapshot as it was written: is it short of memory?")
            self._published(head)

    def _published(self, head: Head) -> None:
        self.head, self.published_at, self._take_over = head, time.time(), False
        self.publishes += 1


class DeltaPublisher(Publisher):
    """Publishes a base, then deltas. Once those weigh about as much as the base, a new one is written beside them."""

    CPU_SHARE = 0.3
    _store: RedisStore

    def __init__(self, store: RedisStore, state: State, lock: threading.Lock, *, take_over: bool = False) -> None:
        super().__init__(store, state, lock, take_over=take_over)
        self._series: Series | None = None
        self._base_bytes = self._log_bytes = 0
        self._uploads = ThreadPoolExecutor(1, "base")
        self._rebasing: Future[tuple[int, int]] | None = None

    def refresh(self) -> None:
        current = self.check_owner()
        is_lost = self._series is not None and self._is_lost(current)
        series, self._series = self._series, None  # it ends if anything fails from here on, since a delta may be lost
        try:
            if series and not is_lost:
                self._extend(series)
                self._series = series
                return
        except SeriesEndedError:
            log.info("no delta can hold the latest changes; publishing a new base")
        if self.head or self._model.revision != self._revision:
            self._begin(current)

    def close(self) -> None:
        if self._rebasing:
            self._rebasing.exception()
            self._rebasing = None

    def _begin(self, current: Head | None) -> None:
        self.close()
        with self._lock:
            series, revision = self._model.series(), self._model.revision
        series.prime()
        head = Head.following(current or self.head, self._model_id)
        head = replace(head, series=head.generation)
        with self._lock:
            try:
                series.delta()
            except SeriesEndedError:
                return
            staging = self._stage(head, series.base, current)
        self._commit(head, staged := staging())
        self._revision = revision
        if staged:
            self._series, self._base_bytes, self._log_bytes = series, staged.size, 0

    def _extend(self, series: Series) -> None:
        assert self.head
        if self._rebasing and self._rebasing.done():
            (base, self._base_bytes), self._rebasing = self._rebasing.result(), None
            self._store.rebase(head := replace(self.head, base=base), base - GRACE_MILLISECONDS)
            self.head = head
        generation = Head.following(self.head, self._model_id).generation
        head = replace(self.head, generation=generation, previous=self.head.generation)
        with self._lock:
            if (delta := series.delta()) is None:
                return
            if not self._rebasing and self._log_bytes > _most_log_bytes(self._base_bytes):
                staging = self._stage(replace(head, base=generation), series.base, head)
                self._rebasing, self._log_bytes = self._uploads.submit(self._upload, staging), 0
        self._log_bytes += self._store.append(head, delta)
        self._published(head)

    def _upload(self, staging: Callable[[], Any]) -> tuple[int, int]:
        self._store.upload(staged := staging())
        return staged.manifest.about.base, staged.size


def _most_log_bytes(base_bytes: int) -> float:
    """Bases then cost as much traffic as deltas. With a large one, Redis's memory matters more than that."""
    return max(FEWEST_LOG_BYTES, min(base_bytes, 64 << 20), 0.7 * base_bytes)


def publisher_for(store: SnapshotStore, state: State, lock: threading.Lock, *, take_over: bool = False) -> Publisher:
    if isinstance(store, RedisStore) and state.model.settings.preset == "recommender":
        return DeltaPublisher(store, state, lock, take_over=take_over)
    return Publisher(store, state, lock, take_over=take_over)
