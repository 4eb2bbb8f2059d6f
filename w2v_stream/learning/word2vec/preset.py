"""The word2vec preset: count a corpus, then go over it `epochs` times.

A corpus is whatever was added since the last `flush`: a whole text, or one small batch of an endless stream. One
number tells the two apart, its `novelty`, which is its share of all the events so far. At 1, the rate falls to zero
and items count by their totals, as in gensim. Near 0, the rate stays steady, and items count by recent events.
"""

from functools import partial
from typing import Any

import numpy as np

from w2v_stream.events.batch import Batch, Events, Role
from w2v_stream.learning.preset import Part, Preset, check_finite
from w2v_stream.learning.sessions import BREAK
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.word2vec.corpus import Corpus, Stretch
from w2v_stream.learning.word2vec.inputs import Inputs
from w2v_stream.learning.word2vec.limit import Waiting, check_size, is_limited
from w2v_stream.learning.word2vec.objectives import FullSoftmax, Job, NegativeSampling, Objective
from w2v_stream.learning.word2vec.step import TOGETHER
from w2v_stream.learning.word2vec.tree import Tree
from w2v_stream.learning.word2vec.windows import examples_in
from w2v_stream.native.arrays import Arrays, Doubles, Floats, Ints, resized, to_bytes
from w2v_stream.native.lanes import as_rows
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.retrieval.textbook import WEIGHTS, Learnt, unlinked_signals

LARGEST_CORPUS = 1 << 31  # events; it bounds the temporary file
_OBJECTIVES: dict[str, type[Objective]] = {"negative": NegativeSampling, "hierarchical": Tree, "softmax": FullSoftmax}
_LEAST_SHARE = 2.0**-32  # which bounds the depth of the tree


class Word2Vec(Preset):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.inputs = Inputs(settings)
        self.objective = _OBJECTIVES[settings.objective](settings)
        self._corpus = Corpus()
        self._newcomers: list[Ints] = []  # they get their vectors after the count, so that the matrices grow once
        self._is_lent = False  # whether a snapshot holds the matrices themselves
        self._waiting = Waiting(settings, self.vocabulary)

    def add(self, batch: Batch) -> None:
        if isinstance(batch, Events) and batch.roles is not None:  # the textbook has no rejections and no queries
            batch = batch[(batch.roles == Role.VIEW) | (batch.roles == Role.CONVERSION)]
        if is_limited(self.settings):
            self._waiting.add(batch)
        else:
            super().add(batch)
        if len(self._corpus) >= LARGEST_CORPUS:
            self.flush()

    def flush(self) -> None:
        for batch in self._waiting.take():
            super().add(batch)
        corpus, self._corpus = self._corpus, Corpus()
        if not len(corpus):
            return
        self._settle()
        novelty = len(corpus) / self.events
        if self.events >= self.inputs.due or self.objective.is_stale():
            if not self.vocabulary.served.any():
                return
            shares = self._shares(novelty)
            self.inputs.recount(shares, self.events)
            self.objective.recount(shares, self.inputs.matrix, self.events)
        self.objective.prepare(min(self.settings.workers, self.settings.epochs * len(corpus.stretches)))
        self._crew.run(
            partial(self.loss.run, partial(self._train, corpus, stretch, epoch, novelty))
            for epoch in range(self.settings.epochs)
            for stretch in corpus.stretches
        )

    def check_room(self, items: int) -> None:
        check_size(self.settings, items)

    def start_from(self, vectors: Floats) -> None:
        self._enlist(np.arange(len(vectors), dtype=np.int32))
        self._settle()
        self.inputs.matrix[: len(vectors), : self.settings.dim] = vectors

    def snapshot(self) -> Snapshot:
        """Of the served rows alone, since most of a text's words are rare. The copying waits for the next change."""
        vocabulary, dim = self.vocabulary, self.settings.dim
        rows = np.flatnonzero(vocabulary.served).astype(np.int32)
        if self._newcomers:
            self._settle()
        part = slice(len(rows)) if len(rows) == vocabulary.table.extent else rows
        vectors, outputs = self.inputs.matrix[part], self.objective.vectors(part)
        self._is_lent |= np.may_share_memory(outputs, self.objective.matrix)
        check_finite(vectors, outputs)
        trending = np.searchsorted(rows, vocabulary.trending).astype(np.int32)
        signals = unlinked_signals(vectors, to_bytes(vocabulary.counts).take(rows, axis=0), trending, self.events)
        return Snapshot(self.describe(rows), dim, signals, WEIGHTS, Learnt(vectors[:, :dim], outputs))

    def stats(self) -> dict[str, Any]:
        return self.objective.stats()

    def arrays(self) -> Arrays:
        if self._newcomers:
            self._settle()
        return super().arrays()

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        served = self.vocabulary.served  # by a `min_count` that may have changed
        self.check_room(int(served.sum()))
        if len(demoted := np.flatnonzero(~served & (self.inputs.keep > 0)).astype(np.int32)):
            self._forget(demoted)
        self._enlist(np.flatnonzero(served).astype(np.int32))

    def _add_stretch(self, batch: Batch, start: int, stop: int) -> int:
        """This thread sees to the items, and the crew to the sessions."""
        rows = self._admit(batch.items[start:stop])
        self._crew.finish()
        self._crew.start([partial(self._keep, batch, start, rows, self.events)])
        self.vocabulary.count(rows, np.full(len(rows), Role.VIEW, np.uint8), self.events)
        self._enlist(rows)
        return len(rows)

    def _keep(self, batch: Batch, start: int, rows: Ints, now: int) -> None:
        while len(rows):
            visits = self.sessions.visits(batch, start, start + len(rows))
            size = len(visits.slots)
            self._corpus.add(self.sessions.sentences(visits, rows[:size], self.vocabulary.born, now), now, now + size)
            start, rows, now = start + size, rows[size:], now + size

    def _enlist(self, rows: Ints) -> None:
        self._newcomers.append(self.inputs.enlist(rows, self.vocabulary.served))

    def _settle(self) -> None:
        """Make the matrices fit to be written: the model's own, with a row for every item."""
        table = self.vocabulary.table
        if self._is_lent:
            self._is_lent = False
            for owner in (self.inputs, self.objective):
                owner.matrix = resized(owner.matrix[: owner.extent], len(owner.matrix))
        if self._newcomers:
            rows, self._newcomers = np.concatenate(self._newcomers), []
            self.inputs.admit(rows, table.keys)
            self.objective.admit(rows, table.extent)

    def _forget(self, rows: Ints) -> None:
        self._settle()
        self.inputs.forget(rows)
        self.objective.forget(rows)

    def _shares(self, novelty: float) -> Doubles:
        """Each row's share of the events that take part."""
        vocabulary, extent = self.vocabulary, self.vocabulary.table.extent
        rows, shares = np.flatnonzero(vocabulary.served), np.zeros(extent)
        logs, totals = vocabulary.log_counts(self.events)[rows], np.maximum(vocabulary.counts["total"][rows], 1)
        recent = np.exp2(logs - logs.max(), dtype=np.float64)
        shares[rows] = np.maximum(novelty * totals / totals.sum() + (1 - novelty) * recent / recent.sum(), _LEAST_SHARE)
        return shares

    def _train(self, corpus: Corpus, stretch: Stretch, epoch: int, novelty: float) -> tuple[float, int]:
        settings, tokens = self.settings, corpus.tokens(stretch)
        if stretch.stop <= self.sessions.evicted_at:  # some of its rows may no longer mean what they did
            rows = np.maximum(tokens, BREAK - 1 - tokens)
            tokens = tokens[(tokens == BREAK) | (self.vocabulary.born[rows] < stretch.stop)]
        seeds = np.random.SeedSequence([settings.seed, stretch.start, epoch]).generate_state(2, np.uint64) >> 1
        most = 2 * settings.window if settings.architecture == "cbow" else TOGETHER
        examples = examples_in(tokens, self.inputs.keep, settings.window, most, int(seeds[0]))

        def rate_at(event: int) -> float:
            progress = (epoch + (event - corpus.stretches[0].start) / len(corpus)) / settings.epochs
            return settings.learning_rate * (novelty * (1 - progress) + (1 - novelty) * self.objective.steady_rate)

        job = Job(*examples, (rate_at(stretch.start), rate_at(stretch.stop)), int(seeds[1]))
        return self.objective.train(as_rows(self.inputs.matrix), job)

    def _parts(self) -> dict[str, Part]:
        return super()._parts() | {"inputs": self.inputs, "objective": self.objective}
