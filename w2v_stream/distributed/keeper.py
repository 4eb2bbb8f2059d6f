"""The one whole model. It learns every event as usual, but for the vectors, which the learners move."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from w2v_stream.distributed.packing import add, pack_units
from w2v_stream.distributed.share import News, Share, Steps
from w2v_stream.errors import InputError
from w2v_stream.events.batch import Batch, Sentences
from w2v_stream.learning.model import Model
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.skipgram import MOST_SQUARES
from w2v_stream.native.arrays import Arrays, Floats, Ints
from w2v_stream.native.arrow import strings
from w2v_stream.native.keytable import KeyTable

_FEWEST_EVENTS, _MOST_EVENTS_EACH, _GROWTH = 2048, 250_000, 32
_THINNING = 1 << 17  # predictions are half of the keeper's work, so a larger round has no more than one of this size
_EFFORT = np.float32(2)


def round_size(learnt: int, learners: int) -> int:
    """The most events in a round. Learners drift apart within one, and the faster the younger the model is."""
    return min(max(_FEWEST_EVENTS, learnt // _GROWTH), _MOST_EVENTS_EACH * learners)


def step_weights(places: Ints, before: Floats, gained: Floats) -> Floats:
    """The merge rule: for each place, the weight of the steps that share it, as the steps of one row do.

    A learner takes a row a part of the way to where its events want it: 1 - exp(-effort), where the effort is what the
    row gained in squared gradients, times its AdaGrad rate. One learner with all the events would have added up the
    efforts. So slight steps add up, as rare items need, and long ones are averaged, lest popular items overshoot.
    """
    efforts = _EFFORT * gained / np.sqrt(before + gained)
    together, apart = -np.expm1(-np.bincount(places, efforts)), np.bincount(places, -np.expm1(-efforts))
    return (together / apart).astype(np.float32)


class Keeper:
    def __init__(self, model: Model) -> None:
        if model.settings.preset != "recommender":
            raise InputError("the word2vec preset cannot be learnt on Ray: use --workers for more threads")
        self.model, self._parts = model, model.recommender
        self._evicted = self._parts.vocabulary.evicted

    def start(self) -> Arrays:
        """What a `Share` starts from. Some arrays are views."""
        with self._without("learns_ranking"):
            return self._parts.arrays()

    def count(self, batches: Sequence[Batch]) -> None:
        """Learn all else from events whose steps are to come. So the ranker still predicts them unseen."""
        self._parts.predictions.every = self.model.settings.predict_every * (1 + sum(map(len, batches)) // _THINNING)
        with self._without("learns_vectors"):
            for batch in batches:
                self.model.learn(batch)

    def merge(self, steps: Sequence[Steps]) -> News:
        """Take the steps of one round, from at least one learner. Those of items that are gone by now are dropped."""
        vocabulary, vectors = self._parts.vocabulary, self._parts.embedding.vectors()
        keys, before, gained = (np.concatenate([getattr(s, n) for s in steps]) for n in ("keys", "before", "gained"))
        places, firsts = KeyTable(len(keys)).assign(keys)
        rows, squares = vocabulary.table.find(keys[firsts]), np.zeros(len(firsts), np.float32)
        squares[rows >= 0] = vectors.squares[rows[rows >= 0]]
        rows[squares == 0] = -1

        weights, done = step_weights(places, before, gained), 0
        # A step that was taken at a higher rate than its row has by now is shortened to that.
        shares = weights[places] * np.sqrt(np.minimum(1, (before + gained) / (squares[places] + gained)))
        for each in steps:
            part = slice(done, done := done + len(each.keys))
            add(vectors.rows, rows[places[part]], each.changes, shares[part])
            if len(each.keys):
                self._parts.loss.add(each.loss * len(each.keys), len(each.keys))
        squares += weights * np.bincount(places, gained)  # effort that was averaged away does not slow a row either
        squares, rows = np.minimum(squares[rows >= 0], MOST_SQUARES), rows[rows >= 0]
        vectors.squares[rows], packed = squares, pack_units(vectors.rows, rows)
        kept = vocabulary.table.keys.copy() if vocabulary.evicted > self._evicted else None
        self._evicted = vocabulary.evicted
        return News(vocabulary.ids(rows), vocabulary.kinds[rows], packed, squares, self.model.events, kept)

    @contextmanager
    def _without(self, duty: str) -> Iterator[None]:
        setattr(self._parts, duty, False)
        try:
            yield
        finally:
            setattr(self._parts, duty, True)


def warm_up(settings: ModelSettings) -> None:
    """Compile, or load from the disk cache, the kernels of a keeper and of a learner."""
    Model.warm_up(settings)
    keeper, batch = Keeper(Model(settings)), Sentences(strings(["a", "b"]), np.array([0, 2]))
    share = Share(settings, keeper.start())
    share.model.learn(batch)
    keeper.count([batch])
    share.hear(keeper.merge([share.hand_over()]))
