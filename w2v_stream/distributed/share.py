"""A learner's model: the vectors alone, learnt from its share of the sessions."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from w2v_stream.distributed.packing import Packed, add, copy_units, pack_changes
from w2v_stream.learning.model import Model
from w2v_stream.learning.noise import next_rebuild
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.skipgram import FIRST_SQUARES, MOST_SQUARES, SkipGram, Vectors
from w2v_stream.native.arrays import Arrays, Floats, Ints, Keys, Tags, resized, with_room
from w2v_stream.native.keytable import find_rows, index_of

# A row shows that it has moved by its sum of squares, so each round starts with that well under its cap.
_MOST_AT_START = 0.75 * MOST_SQUARES


class Steps(NamedTuple):
    """How a learner moved its rows in one round. It names them by key, since each process numbers them otherwise."""

    keys: Keys
    changes: Packed
    before: Floats  # their sums of squared gradients at the start
    gained: Floats  # and what the round added to those
    loss: float


class News(NamedTuple):
    """The rows that any learner moved in one round, as the keeper has merged them."""

    ids: pa.LargeStringArray
    kinds: Tags
    vectors: Packed
    squares: Floats
    events: int  # that the keeper has learnt
    kept: Keys | None  # all that it holds, if it has just evicted some


class _Watched(SkipGram):
    """Vectors that remember where each row stood when the round began, or when it did."""

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        np.minimum(self._squares, _MOST_AT_START, out=self._squares)
        self.before = Vectors(*(resized(array, len(array)) for array in self.vectors()))

    def grow(self, rows: Ints, keys: Keys) -> None:
        self._squares = with_room(self._squares, len(keys))
        starting = rows[self._squares[rows] == 0]
        super().grow(rows, keys)
        self.before = Vectors(*(with_room(array, len(keys)) for array in self.before))
        copy_units(self.vectors().rows, starting, self.before.rows)
        self.before.squares[starting] = FIRST_SQUARES

    def settle_squares(self, rows: Ints) -> None:
        self.before.squares[rows] = self._squares[rows] = np.minimum(self._squares[rows], _MOST_AT_START)


class Share:
    """In each round: `hear`, let the `model` learn, and `hand_over`. The news is of the round before the last."""

    def __init__(self, settings: ModelSettings, start: Arrays) -> None:
        # Types are learnt from users' sequences, which span sessions, and so are left to the keeper.
        # So is eviction: the further rows are for items that it has yet to hear of.
        own = {"item_type": (), "user_type": (), "max_items": min(2 * settings.max_items, 2**30)}
        self.model = Model(settings.model_copy(update=own | {"workers": 1}))
        self._parts = self.model.recommender
        self._parts.learns_ranking = False
        self._parts.embedding = self._embedding = _Watched(self.model.settings)
        self._parts.restore(start)
        self._noise_due, self._heard_at = 0, self.model.events
        self.hand_over()

    def hear(self, news: News) -> None:
        """Take the keeper's vectors, and put the last round's own steps back on top, since the news lacks them."""
        table, born = self._parts.vocabulary.table, self._parts.vocabulary.born
        if news.kept is not None:
            is_known = born[: table.extent] <= self._heard_at
            self._parts.remove(table.keys[is_known & (find_rows(index_of(news.kept.copy()), table.keys) < 0)])
        rows, self._heard_at = self._parts.enlist(news.ids, news.kinds), self.model.events
        vectors, held = self._embedding.vectors(), rows[rows >= 0]
        add(vectors.rows, rows, news.vectors, kept=0)
        vectors.squares[held] = news.squares[rows >= 0]

        is_heard, own = np.zeros(table.extent + 1, np.bool_), table.find(self._last.keys)
        is_heard[held] = True
        own[~is_heard[own]] = -1
        add(vectors.rows, own, self._last.changes)
        vectors.squares[own[own >= 0]] += self._last.gained[own >= 0]
        copy_units(vectors.rows, held, self._embedding.before.rows)
        self._embedding.settle_squares(held)

        # New items bunch together until they are drawn as noise. They age by all learners' events, not by one's.
        if news.events >= self._noise_due:
            self._noise_due = (news.events + next_rebuild(news.events, table.extent)) // 2
            self._embedding.noise.due = self.model.events

    def hand_over(self) -> Steps:
        keys, now, before = self._parts.vocabulary.table.keys, self._embedding.vectors(), self._embedding.before
        rows = np.flatnonzero(now.squares[: len(keys)] > before.squares[: len(keys)]).astype(np.int32)
        changes, squares = pack_changes(now.rows, before.rows, rows), before.squares[rows]
        self._last: Steps = Steps(keys[rows], changes, squares, now.squares[rows] - squares, self._parts.loss.mean())
        self._embedding.settle_squares(rows)
        return self._last
