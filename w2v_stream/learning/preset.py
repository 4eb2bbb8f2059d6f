"""What the two presets share: the items, the sessions, and the way a batch goes through them in stretches."""

import math
from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np

from w2v_stream.errors import StorageError
from w2v_stream.events.batch import Batch
from w2v_stream.learning.crew import Crew
from w2v_stream.learning.loss import RecentLoss
from w2v_stream.learning.sessions import Sessions, Visits
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.vocabulary import Vocabulary
from w2v_stream.native.arrays import Arrays, Floats, Ints, prefixed, under
from w2v_stream.native.hashing import fingerprints
from w2v_stream.retrieval.snapshot import Snapshot

_STRETCH = 16_384  # the most events that go through the parts together


class Part(Protocol):
    def arrays(self) -> Arrays: ...
    def restore(self, arrays: Arrays) -> None: ...


class Preset(ABC):
    """`Model` says what the public methods do."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.events = 0
        self.vocabulary = Vocabulary(settings.max_items, settings.min_count)
        self.sessions = Sessions(settings.max_sessions, settings.session_gap_minutes, settings.window)
        self.loss = RecentLoss()
        self._crew = Crew(settings.workers)

    def add(self, batch: Batch) -> None:
        try:
            done = 0
            while done < len(batch):
                added = self._add_stretch(batch, done, min(len(batch), done + _STRETCH))
                done, self.events = done + added, self.events + added
        finally:
            self._crew.finish()

    def flush(self) -> None:  # noqa: B027
        """Learn what `add` has put off."""

    def check_room(self, items: int) -> None:  # noqa: B027
        """Raise InputError if the preset cannot serve so many items."""

    @abstractmethod
    def start_from(self, vectors: Floats) -> None:
        """Take a vector for each row of a vocabulary that has just been filled."""

    @abstractmethod
    def snapshot(self) -> Snapshot: ...

    @abstractmethod
    def stats(self) -> dict[str, Any]:
        """Those fields of `Stats` that are the preset's own."""

    def arrays(self) -> Arrays:
        arrays: Arrays = {"events": np.array([self.events])}
        for name, part in self._parts().items():
            arrays |= prefixed(name, part.arrays())
        return arrays

    def restore(self, arrays: Arrays) -> None:
        self.events = int(arrays["events"][0])
        for name, part in self._parts().items():
            part.restore(under(name, arrays))

    @abstractmethod
    def _add_stretch(self, batch: Batch, start: int, stop: int) -> int:
        """Take events from `start` on, as far as `_look_up` finds room, and return how many."""

    @abstractmethod
    def _forget(self, rows: Ints) -> None:
        """Drop all that points to these rows, whose items were evicted."""

    def _look_up(self, batch: Batch, start: int, stop: int) -> tuple[Visits, Ints]:
        """The sessions and the rows of as many events as there is room for. If that is none, it makes room."""
        visits = self.sessions.visits(batch, start, stop)
        ids = batch.items[start : start + len(visits.slots)]
        rows = self.vocabulary.admit(ids, fingerprints(ids), self.events)
        if not len(rows):
            self._crew.finish()
            self._forget(self.vocabulary.evict(self.events))
            self.sessions.evicted_at = self.events
        return visits, rows

    def _parts(self) -> dict[str, Part]:
        return {"vocabulary": self.vocabulary, "sessions": self.sessions, "loss": self.loss}

    @staticmethod
    def _check_finite(*matrices: Floats) -> None:
        with np.errstate(all="ignore"):
            if not math.isfinite(sum(matrix.sum() for matrix in matrices)):
                raise StorageError("the model holds numbers that are not finite, so it gives no snapshot")
