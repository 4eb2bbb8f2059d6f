"""The recommender preset: the order in which its parts see each stretch of events."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from w2v_stream.events.batch import Batch, Events, Role
from w2v_stream.events.changes import Changes
from w2v_stream.learning.cold import ColdStart
from w2v_stream.learning.lessons import Lessons, Planner
from w2v_stream.learning.predictions import Predictions
from w2v_stream.learning.preset import Part, Preset, check_finite
from w2v_stream.learning.restraint import is_linked
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.skipgram import MOST_SQUARES, SkipGram
from w2v_stream.learning.transitions import Transitions
from w2v_stream.learning.types import Tokens, Types
from w2v_stream.native.arrays import Floats, Ints, Tags, resized
from w2v_stream.native.arrow import to_arrow
from w2v_stream.native.hashing import fingerprints
from w2v_stream.native.lanes import as_rows
from w2v_stream.retrieval.signals import Signals
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.retrieval.textbook import unit_rows
from w2v_stream.retrieval.tokens import Kind, token_keys
from w2v_stream.retrieval.types import codes


class Recommender(Preset):
    """With one worker and no types, vectors and counts do not depend on how events are batched."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.learns_vectors = self.learns_ranking = True  # on Ray, the learners do one and the keeper the other
        self._planner = Planner(settings.conversion_weight, settings.global_context)
        self.embedding = SkipGram(settings)
        self._transitions = Transitions(settings.ordered)
        self.predictions = Predictions(settings.predict_every, settings.seed)
        self._cold = ColdStart(settings, self.grouping)
        self._types = Types(settings, self.grouping)

    def add(self, batch: Batch) -> None:
        super().add(batch)
        if isinstance(batch, Events) and (tokens := self._types.tokens(batch, self.items, self.users)):
            self._learn_types(tokens)

    def update_items(self, changes: Changes) -> None:
        super().update_items(changes)
        is_described = self.items.is_listed(fingerprints(changes.ids)) & ~changes.only_hides()
        rows = self.enlist(changes.ids.filter(to_arrow(is_described)))
        self.vocabulary.give(rows := rows[rows >= 0], self.events)
        if len(unseen := rows[self.vocabulary.counts["total"][rows] == 0]):
            self._cold.place(self.embedding, self.vocabulary, self.items, np.unique(unseen).astype(np.int64))

    def start_from(self, vectors: Floats) -> None:
        """They count as well learnt, and so move at the lowest rate."""
        units, squares = unit_rows(vectors)["lanes"][:, : self.settings.dim], np.full(len(vectors), MOST_SQUARES)
        self.embedding.restore(self.embedding.arrays() | {"vectors": units, "squares": squares})
        self._transitions.grow(len(vectors))

    def snapshot(self) -> Snapshot:
        return self._snapshot(resized)

    def view(self) -> Snapshot:
        return self._snapshot(lambda array, extent: array[:extent])

    def signals(self) -> Signals:
        """The live arrays, with their spare rows."""
        vocabulary = self.vocabulary
        vectors, links = as_rows(self.embedding.matrix), self._transitions.links
        return Signals(vectors, vocabulary.served, vocabulary.counts, *links, vocabulary.trending, self.events)

    def weights(self) -> Floats:
        check_finite(weights := self.predictions.weights().copy())
        return weights

    def stats(self) -> dict[str, Any]:
        counts = {"noise_rebuilds": self.embedding.noise.rebuilds, "predictions": self.predictions.made}
        counts |= {"excess_events": self.sessions.repeats.excess, "link_bytes": self._transitions.nbytes}
        return counts | self.predictions.quality(self.vocabulary.served)

    def _add_stretch(self, batch: Batch, start: int, stop: int) -> int:
        """While the crew still trains on the stretch before, this thread looks the next one up and predicts from it."""
        now, vocabulary, noise = self.events, self.vocabulary, self.embedding.noise
        if now >= noise.due:
            self._rebuild()
        visits, rows = self._look_up(batch, start, min(stop, start + noise.due - now))
        if not len(rows):
            return 0
        sampled = self.predictions.sample(len(rows) * self.learns_ranking, now)
        contexts = self.sessions.advance(visits, rows, sampled, vocabulary.born, now)
        is_target, linked = visits.roles[sampled] <= Role.CONVERSION, is_linked(visits.roles)
        self.predictions.make(self.signals(), contexts.histories[is_target], rows[sampled[is_target]])
        lessons = self._planner.lessons(rows, visits.roles, contexts, vocabulary.born, now)
        pairs = (rows, contexts.windows) if linked.all() else (rows[linked], contexts.windows[linked])

        self._grow(rows)
        counting, training = [partial(self._transitions.count, *pairs)], self._jobs(lessons)
        self._crew.start([*counting * self.learns_ranking, *training * self.learns_vectors])
        vocabulary.count(rows, visits.roles, now)
        self.journal.note_events(rows, visits.roles, contexts.windows)
        return len(rows)

    def _rebuild(self) -> None:
        """What takes a pass over the catalogue, and so is done only now and then."""
        markets = None
        if len(self.items):
            market = self.grouping.market
            markets = codes(self.items.attributes(self.vocabulary.table.keys, [market]), market, self.grouping.buckets)
            if self._cold.take_turn(self.events, len(markets)):
                self._crew.finish()
                self._cold.place(self.embedding, self.vocabulary, self.items, np.arange(len(markets)))
        self.embedding.noise.rebuild(self.vocabulary.log_counts(self.events), self.events, markets)

    def _learn_types(self, tokens: Tokens) -> None:
        rows = self.enlist(tokens.events.items, tokens.kinds)
        kept = rows >= 0
        self.vocabulary.count_tokens(rows[kept], self.events)
        lessons = self._types.lessons(tokens.events[kept], rows[kept], self.vocabulary.table.find(tokens.items[kept]))
        self._crew.run(self._jobs(lessons))

    def enlist(self, ids: pa.LargeStringArray, kinds: Tags | None = None) -> Ints:
        """Rows with vectors for ids that come without an event; -1 for any that the later ones pushed out again."""
        done = 0
        while done < len(ids):
            rows = self._admit(ids[done:], None if kinds is None else kinds[done:])
            self._grow(rows)
            done += len(rows)
        return self.vocabulary.table.find(token_keys(fingerprints(ids), Kind.ITEM if kinds is None else kinds))

    def _grow(self, rows: Ints) -> None:
        self._crew.finish()
        self.embedding.grow(rows, self.vocabulary.table.keys)
        self._transitions.grow(self.vocabulary.table.extent)

    def _jobs(self, lessons: Lessons) -> list[Callable[[], None]]:
        return [partial(self.loss.run, job) for job in self.embedding.jobs(lessons)]

    def _forget(self, rows: Ints) -> None:
        self.embedding.forget(rows)
        if self.learns_ranking:
            self._transitions.forget(rows)
        self.journal.note_freed(rows)
        self._types.forget(rows[self.vocabulary.kinds[rows] >= Kind.ITEM_TYPE])
        self.embedding.noise.due = self.events

    def _snapshot(self, cut: Callable[[Any, int], Any]) -> Snapshot:
        live, extent = self.signals(), self.vocabulary.table.extent
        vectors, served, counts = (cut(array, extent) for array in (self.embedding.matrix, live.served, live.counts))
        check_finite(vectors)
        signals = Signals(as_rows(vectors), served, counts, *self._transitions.packed(), live.trending, live.now)
        return Snapshot(self.describe(), self.settings.dim, signals, self.weights())

    def _parts(self) -> dict[str, Part]:
        parts = super()._parts()
        parts |= {"planner": self._planner, "embedding": self.embedding, "cold": self._cold}
        if self.learns_ranking:
            parts |= {"transitions": self._transitions, "predictions": self.predictions, "types": self._types}
        return parts
