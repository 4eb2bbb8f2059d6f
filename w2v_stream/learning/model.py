"""The model as it learns: the order in which its parts see each stretch of events."""

from typing import Self

import numpy as np

from w2v_stream.errors import InputError, StorageError
from w2v_stream.events.batch import Batch, Events, Sentences
from w2v_stream.learning import skipgram
from w2v_stream.learning.coach import Coach
from w2v_stream.learning.noise import Noise
from w2v_stream.learning.sessions import Sessions
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.stats import Stats
from w2v_stream.learning.transitions import Transitions
from w2v_stream.learning.vocabulary import Vocabulary
from w2v_stream.native.arrays import Arrays, prefixed, resized, under, with_room
from w2v_stream.native.hashing import fingerprints
from w2v_stream.native.lanes import as_rows, padded
from w2v_stream.retrieval.search import best
from w2v_stream.retrieval.signals import Signals, log_counts
from w2v_stream.retrieval.snapshot import Snapshot

STEP = 8192


class Model:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.events = 0
        self._vocabulary = Vocabulary(settings.max_items, settings.min_count)
        self._sessions = Sessions(settings.max_sessions, settings.session_gap_minutes, settings.window)
        self._noise = Noise(0.5)
        self._transitions = Transitions()
        self._coach = Coach(settings.seed)
        self._vectors = np.zeros((0, padded(settings.dim)), np.float32)
        self._squares = np.zeros(0, np.float32)
        self._loss = np.nan

    def learn(self, batch: Batch) -> None:
        keys, start = fingerprints(batch.items), 0
        session_keys = fingerprints(batch.sessions) if isinstance(batch, Events) else keys
        vocabulary, settings = self._vocabulary, self.settings
        while start < len(batch):
            now = self.events
            if now >= self._noise.due:
                self._noise.rebuild(vocabulary.log_counts(now), now)
            stop = min(len(batch), start + min(STEP, self._noise.due - now))
            if isinstance(batch, Events):
                slots = self._sessions.slots_of(session_keys[start:stop])
                stop = start + len(slots)
                times = batch.times[start:stop].copy()
            else:
                slots, times = self._sessions.closed(batch.offsets, start, stop)
            rows, new = vocabulary.admit(batch.items[start:stop], keys[start:stop], now)
            if not len(rows):
                self._transitions.forget(vocabulary.evict(now))
                self._sessions.last_eviction = self._noise.due = now
                continue
            extent = vocabulary.table.extent
            self._vectors, self._squares = with_room(self._vectors, extent), with_room(self._squares, extent)
            self._transitions.grow(extent)
            vectors = as_rows(self._vectors)
            skipgram.initialise(vectors, self._squares, new, vocabulary.table.keys, settings.dim, settings.seed)
            sampled = np.arange(-now % 61, len(rows), 61)
            contexts = self._sessions.advance(slots, times, rows, sampled, vocabulary.born, now)
            self._coach.practise(self._signals(), contexts.histories, rows[sampled])
            vocabulary.count(rows, now)
            self._transitions.count(rows, contexts.windows)
            loss, measured = skipgram.train(
                vectors, self._squares, rows, contexts.windows, self._noise.table, settings.negatives, settings.seed, now
            )
            self._loss = loss / measured if measured else self._loss
            self.events += len(rows)
            start += len(rows)

    def _signals(self) -> Signals:
        vocabulary, extent = self._vocabulary, self._vocabulary.table.extent
        counts = vocabulary.counts[:extent]
        trending = best(log_counts(counts, 1, self.events), 30)
        links = self._transitions
        served = vocabulary.served[:extent]
        return Signals(as_rows(self._vectors), served, counts, links.directory, links.buckets, trending, self.events)

    def snapshot(self) -> Snapshot:
        live, table = self._signals(), self._vocabulary.table
        vectors = resized(self._vectors, table.extent)
        if not np.isfinite(vectors.sum()):
            raise StorageError("the model holds vectors that are not finite")
        counts = resized(live.counts, table.extent)
        signals = Signals(as_rows(vectors), live.served.copy(), counts, *self._transitions.packed(), *live[5:])
        ids = self._vocabulary.ids[: table.extent].copy()
        return Snapshot(ids, table.keys, self.settings.dim, signals, self._coach.weights.copy())

    def stats(self) -> Stats:
        vocabulary = self._vocabulary
        counts = self.events, len(vocabulary.table), vocabulary.evicted, self._sessions.count_open()
        return Stats(*counts, self._noise.rebuilds, self._loss, 0, np.nan, np.nan, np.nan, np.nan, np.nan)

    def counts(self) -> dict[str, int]:
        return self._vocabulary.totals()

    def _parts(self) -> dict[str, Vocabulary | Sessions | Noise | Transitions | Coach]:
        return {name: getattr(self, f"_{name}") for name in ("vocabulary", "sessions", "noise", "transitions", "coach")}

    def arrays(self) -> Arrays:
        extent = self._vocabulary.table.extent
        arrays = {"events": np.array([self.events]), "vectors": self._vectors[:extent], "squares": self._squares[:extent]}
        for name, part in self._parts().items():
            arrays |= prefixed(name, part.arrays())
        return arrays

    @classmethod
    def from_arrays(cls, settings: ModelSettings, arrays: Arrays) -> Self:
        model = cls(settings)
        if arrays["vectors"].shape[1] != padded(settings.dim):
            raise InputError("dim differs from that of the stored model")
        model.events = int(arrays["events"][0])
        model._vectors, model._squares = (resized(arrays[name], len(arrays[name])) for name in ("vectors", "squares"))
        for name, part in model._parts().items():
            part.restore(under(name, arrays))
        return model

    @staticmethod
    def warm_up(settings: ModelSettings) -> None:
        import pyarrow as pa

        model = Model(settings.model_copy(update={"max_items": 16, "min_count": 1}))
        model.learn(Sentences(pa.array([str(n % 20) for n in range(100)], pa.large_string()), np.array([0, 100])))
        model.snapshot().warm_up()
