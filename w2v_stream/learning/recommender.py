"""The recommender preset: the order in which its parts see each stretch of events."""

from functools import partial
from typing import Any

import numpy as np

from w2v_stream.events.batch import Batch
from w2v_stream.learning.predictions import Predictions
from w2v_stream.learning.preset import Part, Preset
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.skipgram import MOST_SQUARES, SkipGram
from w2v_stream.learning.transitions import Transitions
from w2v_stream.native.arrays import Floats, Ints, resized
from w2v_stream.native.lanes import as_rows
from w2v_stream.retrieval.signals import Signals
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.retrieval.textbook import unit_rows

_SHARE = 1024  # the events that a thread takes at a time, when there are several


class Recommender(Preset):
    """With one worker, vectors and counts do not depend on how events are batched."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._embedding = SkipGram(settings)
        self._transitions = Transitions()
        self._predictions = Predictions(settings.predict_every, settings.seed)

    def start_from(self, vectors: Floats) -> None:
        """They count as well learnt, and so move at the lowest rate."""
        units, squares = unit_rows(vectors)["lanes"][:, : self.settings.dim], np.full(len(vectors), MOST_SQUARES)
        self._embedding.restore(self._embedding.arrays() | {"vectors": units, "squares": squares})
        self._transitions.grow(len(vectors))

    def snapshot(self) -> Snapshot:
        live, extent = self._signals(), self.vocabulary.table.extent
        vectors, weights = resized(self._embedding.matrix, extent), self._predictions.weights().copy()
        self._check_finite(vectors, weights)
        copies = (
            as_rows(vectors),
            resized(live.served, extent),
            resized(live.counts, extent),
            *self._transitions.packed(),
        )
        return Snapshot(self.vocabulary.ids(), self.settings.dim, Signals(*copies, live.trending, live.now), weights)

    def stats(self) -> dict[str, Any]:
        counts = {"noise_rebuilds": self._embedding.noise.rebuilds, "predictions": self._predictions.made}
        return counts | self._predictions.quality(self.vocabulary.served)

    def _add_stretch(self, batch: Batch, start: int, stop: int) -> int:
        """While the crew still trains on the stretch before, this thread looks the next one up and predicts from it."""
        now, vocabulary, noise = self.events, self.vocabulary, self._embedding.noise
        if now >= noise.due:
            noise.rebuild(vocabulary.log_counts(now), now)
        visits, rows = self._look_up(batch, start, min(stop, start + noise.due - now))
        if not len(rows):
            return 0
        sampled = self._predictions.sample(len(rows), now)
        windows, histories = self.sessions.advance(visits, rows, sampled, vocabulary.born, now)
        self._predictions.make(self._signals(), histories, rows[sampled])

        self._crew.finish()
        self._embedding.grow(rows, vocabulary.table.keys)
        self._transitions.grow(vocabulary.table.extent)
        self._train(rows, windows)
        vocabulary.count(rows, now)
        return len(rows)

    def _train(self, rows: Ints, windows: Ints) -> None:
        share = _SHARE if self.settings.workers > 1 else len(rows)
        parts = (slice(at, at + share) for at in range(0, len(rows), share))
        jobs = (self._embedding.job(rows[part], windows[part], self.events + part.start) for part in parts)
        counting = partial(self._transitions.count, rows, windows)
        self._crew.start([counting, *(partial(self.loss.run, job) for job in jobs)])

    def _forget(self, rows: Ints) -> None:
        self._embedding.forget(rows)
        self._transitions.forget(rows)
        self._embedding.noise.due = self.events

    def _signals(self) -> Signals:
        vocabulary = self.vocabulary
        vectors, links = as_rows(self._embedding.matrix), self._transitions.links
        return Signals(vectors, vocabulary.served, vocabulary.counts, *links, vocabulary.trending, self.events)

    def _parts(self) -> dict[str, Part]:
        return super()._parts() | {
            "embedding": self._embedding,
            "transitions": self._transitions,
            "predictions": self._predictions,
        }
