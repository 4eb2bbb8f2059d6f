"""The model as it learns: the order in which its parts see each stretch of events."""

import math
from functools import partial
from typing import Protocol, Self

import numpy as np

from w2v_stream.errors import StorageError
from w2v_stream.events.batch import Batch, Sentences
from w2v_stream.learning.crew import Crew
from w2v_stream.learning.loss import RecentLoss
from w2v_stream.learning.predictions import Predictions
from w2v_stream.learning.sessions import Sessions
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.skipgram import SkipGram
from w2v_stream.learning.stats import Stats
from w2v_stream.learning.transitions import Transitions
from w2v_stream.learning.vocabulary import Vocabulary
from w2v_stream.native.arrays import Arrays, Ints, prefixed, resized, under
from w2v_stream.native.arrow import strings
from w2v_stream.native.hashing import fingerprints
from w2v_stream.native.lanes import as_rows
from w2v_stream.retrieval.signals import Signals
from w2v_stream.retrieval.snapshot import Snapshot

_STRETCH = 16_384  # the most events that go through the parts together
_SHARE = 1024  # the events that a thread takes at a time, when there are several


class _Part(Protocol):
    def arrays(self) -> Arrays: ...
    def restore(self, arrays: Arrays) -> None: ...


class Model:
    """One thread uses it at a time. With one worker, vectors and counts do not depend on how events are batched."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.events = 0
        self._vocabulary = Vocabulary(settings.max_items, settings.min_count)
        self._sessions = Sessions(settings.max_sessions, settings.session_gap_minutes, settings.window)
        self._embedding = SkipGram(settings)
        self._transitions = Transitions()
        self._predictions = Predictions(settings.predict_every, settings.seed)
        self._loss = RecentLoss()
        self._crew = Crew(settings.workers)

    def learn(self, batch: Batch) -> None:
        try:
            done = 0
            while done < len(batch):
                done += self._learn_from(batch, done)
        finally:
            self._crew.finish()

    def snapshot(self) -> Snapshot:
        live, extent = self._signals(), self._vocabulary.table.extent
        vectors, weights = resized(self._embedding.matrix, extent), self._predictions.weights().copy()
        if not math.isfinite(vectors.sum() + weights.sum()):
            raise StorageError("the model holds numbers that are not finite, so it gives no snapshot")
        copies = (
            as_rows(vectors),
            resized(live.served, extent),
            resized(live.counts, extent),
            *self._transitions.packed(),
        )
        return Snapshot(self._vocabulary.ids(), self.settings.dim, Signals(*copies, live.trending, live.now), weights)

    def stats(self) -> Stats:
        return Stats(
            events=self.events,
            items=len(self._vocabulary.table),
            evicted_items=self._vocabulary.evicted,
            open_sessions=self._sessions.count_open(),
            noise_rebuilds=self._embedding.noise.rebuilds,
            loss=self._loss.mean(),
            predictions=self._predictions.made,
            **self._predictions.quality(self._vocabulary.served),
        )

    def counts(self) -> dict[str, int]:
        """How many events of each item were learnt, undecayed."""
        return self._vocabulary.totals()

    def arrays(self) -> Arrays:
        """All state. Some arrays are views, which the next `learn` changes."""
        arrays: Arrays = {"events": np.array([self.events])}
        for name, part in self._parts().items():
            arrays |= prefixed(name, part.arrays())
        return arrays

    @classmethod
    def from_arrays(cls, settings: ModelSettings, arrays: Arrays) -> Self:
        model = cls(settings)
        model.events = int(arrays["events"][0])
        for name, part in model._parts().items():
            part.restore(under(name, arrays))
        return model

    @classmethod
    def warm_up(cls, settings: ModelSettings) -> None:
        """Compile, or load from the disk cache, every kernel that a model with these settings learns with."""
        model = cls(settings.model_copy(update={"max_items": 16, "min_count": 1}))
        model.learn(Sentences(strings([str(n % 20) for n in range(100)]), np.array([0, 100])))
        model.snapshot()

    def _learn_from(self, batch: Batch, start: int) -> int:
        """Learn a stretch of a batch and return its length, or make room for it and return 0.

        While the crew still trains on the stretch before, this thread looks the next one up and predicts from it.
        """
        now, vocabulary, noise = self.events, self._vocabulary, self._embedding.noise
        if now >= noise.due:
            noise.rebuild(vocabulary.log_counts(now), now)
        visits = self._sessions.visits(batch, start, min(len(batch), start + min(_STRETCH, noise.due - now)))
        ids = batch.items[start : start + len(visits.slots)]
        rows = vocabulary.admit(ids, fingerprints(ids), now)
        if not len(rows):
            self._evict()
            return 0
        sampled = self._predictions.sample(len(rows), now)
        windows, histories = self._sessions.advance(visits, rows, sampled, vocabulary.born, now)
        self._predictions.make(self._signals(), histories, rows[sampled])

        self._crew.finish()
        self._embedding.grow(rows, vocabulary.table.keys)
        self._transitions.grow(vocabulary.table.extent)
        self._train(rows, windows)
        vocabulary.count(rows, now)
        self.events += len(rows)
        return len(rows)

    def _train(self, rows: Ints, windows: Ints) -> None:
        share = _SHARE if self.settings.workers > 1 else len(rows)
        parts = (slice(at, at + share) for at in range(0, len(rows), share))
        jobs = (self._embedding.job(rows[part], windows[part], self.events + part.start) for part in parts)
        counting = partial(self._transitions.count, rows, windows)
        self._crew.start([counting, *(partial(self._loss.run, job) for job in jobs)])

    def _evict(self) -> None:
        self._crew.finish()
        rows = self._vocabulary.evict(self.events)
        self._embedding.forget(rows)
        self._transitions.forget(rows)
        self._sessions.evicted_at = self._embedding.noise.due = self.events

    def _signals(self) -> Signals:
        vocabulary = self._vocabulary
        vectors, links = as_rows(self._embedding.matrix), self._transitions.links
        return Signals(vectors, vocabulary.served, vocabulary.counts, *links, vocabulary.trending, self.events)

    def _parts(self) -> dict[str, _Part]:
        return {
            "vocabulary": self._vocabulary,
            "sessions": self._sessions,
            "embedding": self._embedding,
            "transitions": self._transitions,
            "predictions": self._predictions,
            "loss": self._loss,
        }
