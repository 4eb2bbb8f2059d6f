"""Baselines whose vectors come from a batch job, and the two of them that factorise co-occurrences."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.sparse import csr_array

from w2v_stream.evaluation.cooccurrence.glove import Glove
from w2v_stream.evaluation.cooccurrence.matrix import Cooccurrences
from w2v_stream.evaluation.cooccurrence.svd import ppmi, svd_vectors
from w2v_stream.evaluation.log import Log
from w2v_stream.evaluation.replay import Session
from w2v_stream.evaluation.vectors import NearestItems

REFITS = 20
WINDOW = 5
SVD_PASSES = 1  # on clicks more are worse: the exact SVD spends its few directions on a few tight groups of items
GLOVE_PASSES = 2  # at each refit


class Refitted(ABC):
    """Fitted each time a twentieth of the log has gone by, so that its cost is linear."""

    name: str

    def __init__(self, log: Log) -> None:
        self._log, self._fitted = log, 0
        self._nearest = NearestItems([], np.zeros((0, 1), np.float32))

    @abstractmethod
    def fit(self, start: int, end: int) -> NearestItems:
        """The events between two positions are new since the last fit."""

    def learn(self, start: int, end: int) -> None:
        if (end + 1) * REFITS // len(self._log) > (start + 1) * REFITS // len(self._log):
            self._nearest, self._fitted = self.fit(self._fitted, end), end

    def recommend(self, sessions: list[Session], k: int, repeats: bool) -> list[list[str]]:
        return self._nearest.recommend(sessions, k, repeats)


class SessionCounts:
    """A log's co-occurrences, counted once for all who ask."""

    def __init__(self, log: Log) -> None:
        self._log, self._items, self._counts = log, log.items[log.by_session], Cooccurrences(WINDOW)
        self._counted, self._matrix = 0, self._counts.matrix()

    def up_to(self, end: int) -> csr_array:
        if end > self._counted:
            new = slice(self._counted, end)
            self._counts.add(self._items, self._log.places[new], self._log.depths[new])
            self._counted, self._matrix = end, self._counts.matrix()
        return self._matrix


class SvdItems(Refitted):
    name = "PPMI with SVD"

    def __init__(self, log: Log, counts: SessionCounts, dim: int, seed: int) -> None:
        super().__init__(log)
        self._counts, self._dim, self._seed = counts, dim, seed

    def fit(self, start: int, end: int) -> NearestItems:
        vectors = svd_vectors(ppmi(self._counts.up_to(end)), self._dim, SVD_PASSES, self._seed)
        return NearestItems(self._log.ids[: len(vectors)], vectors)


class GloveItems(Refitted):
    name = "GloVe"

    def __init__(self, log: Log, counts: SessionCounts, dim: int, seed: int) -> None:
        super().__init__(log)
        self._counts, self._glove = counts, Glove(dim, seed)

    def fit(self, start: int, end: int) -> NearestItems:
        vectors = self._glove.fit(self._counts.up_to(end), GLOVE_PASSES)
        return NearestItems(self._log.ids[: len(vectors)], vectors)


def counted(log: Log, dim: int, seed: int) -> list[Refitted]:
    counts = SessionCounts(log)
    return [SvdItems(log, counts, dim, seed), GloveItems(log, counts, dim, seed)]
