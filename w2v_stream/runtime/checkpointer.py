"""Keeps a learner's folder supplied with checkpoints."""

import logging
import threading
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from prometheus_client import Metric

from w2v_stream.learning.preset import check_finite
from w2v_stream.native.arrays import Arrays
from w2v_stream.runtime.aside import aside
from w2v_stream.runtime.feeds import Feed
from w2v_stream.runtime.metrics import age, counter, gauge
from w2v_stream.runtime.periodic import Periodic
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.state import About, Progress, State

log = logging.getLogger(__name__)

Saved = tuple[int, Progress]  # the revision and the progress that are on the disk


class Checkpointer:
    """The state, and `must_wait`, are touched only under `lock`."""

    def __init__(
        self, folder: ModelFolder, state: State, lock: threading.Lock, feed: Feed, seconds: float, saved: Saved | None
    ) -> None:
        self.saved, self.saved_at = saved, time.time()
        self.must_wait = False  # while the model holds more than its progress says
        self.job = Periodic("checkpointing", self.write, seconds)
        self._folder, self._state, self._lock, self._feed = folder, state, lock, feed

    def write(self) -> None:
        """Write one, unless the last is up to date."""
        self._folder.reclaim(self._state.model_id)
        if self.saved and not self._folder.checkpoints():
            log.warning("%s has lost its checkpoints; writing one again", self._folder.path)
            self.saved = None
        self._feed.flush()  # the bulk of it, and any failure, without holding up learning
        with self._lock:
            if self.must_wait:
                return
            taken_at, now = time.time(), (self._state.model.revision, self._state.progress)
            if now == self.saved:
                self.saved_at = taken_at
                return
            self._feed.flush()
            model = self._state.model
            writing = aside(model.arrays, partial(self._store, self._state.about()), fork=model.is_large)
        if dropped := writing():
            log.warning("the disk is full, so %d older checkpoints were dropped", dropped)
        self.saved, self.saved_at = now, taken_at

    def collect(self) -> Iterator[Metric]:
        yield gauge("checkpoint_up", "1 unless the last checkpoint failed", self.job.problem is None)
        yield gauge("checkpoint_age_seconds", "Time since the checkpoint was last up to date", age(self.saved_at))
        yield counter("checkpoint_failures", "Checkpoints that failed", self.job.failures)

    def _store(self, about: About, arrays: Arrays) -> int:
        check_finite(*(array for array in arrays.values() if array.dtype == np.float32 and array.ndim > 1))
        return self._folder.write_checkpoint(about, arrays)
