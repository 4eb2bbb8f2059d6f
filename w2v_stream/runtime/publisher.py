"""Keeps a store supplied with the model's newest snapshot."""

import logging
import time
from collections.abc import Callable

from w2v_stream.errors import StorageError
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.storage.blocks import DamagedError
from w2v_stream.storage.snapshots import Head, SnapshotStore

log = logging.getLogger(__name__)


class ForeignModelError(StorageError):
    """The store holds a model that is not this learner's."""


class Publisher:
    """`take_over` holds for one publish only, so that two learners that both have it do not take turns."""

    def __init__(self, store: SnapshotStore, model_id: str, *, take_over: bool = False) -> None:
        self.head: Head | None = None
        self.published_at: float | None = None
        self.publishes = 0
        self._store, self._model_id, self._take_over = store, model_id, take_over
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

    def refresh(self, revision: int, take_snapshot: Callable[[], Snapshot]) -> None:
        """Publish if the model has changed, or the store has lost what was published."""
        current = self.check_owner()
        if revision == self._revision:
            if self.head is None or (current is not None and self._store.holds(self.head)):
                return
            log.warning("%s has lost the snapshot; publishing it again", self._store)
        snapshot = take_snapshot()
        # An empty model replaces nothing but its own snapshot, whose items have then been removed.
        if len(snapshot) or (current and current.model_id == self._model_id):
            head = Head.following(current or self.head, self._model_id)
            self._store.publish(head, snapshot.arrays())
            self.head, self.published_at, self._take_over = head, time.time(), False
            self.publishes += 1
        self._revision = revision
