"""Recommending from item vectors alone, the same way whatever made them."""

from collections.abc import Sequence

import numpy as np

from w2v_stream.evaluation.replay import Session, first_allowed
from w2v_stream.native.arrays import Floats
from w2v_stream.retrieval.search import best

RECENCY = 0.7  # an item's weight in the session's vector, relative to the item after it
_SCORES_AT_ONCE = 1 << 25


def unit_rows(vectors: Floats) -> Floats:
    """Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return vectors / np.maximum(lengths, np.float32(1e-30))[:, None]  # type: ignore[no-any-return]


class NearestItems:
    """The items nearest to a session's recency-weighted vector, by cosine. A session of unknown items gets none."""

    def __init__(self, ids: Sequence[str], vectors: Floats) -> None:
        self._ids, self._row_of = ids, dict(zip(ids, range(len(ids)), strict=True))
        self._vectors = unit_rows(vectors)

    def recommend(self, sessions: list[Session], k: int, repeats: bool) -> list[list[str]]:
        lists = []
        at_once = max(1, _SCORES_AT_ONCE // max(1, len(self._ids)))
        for start in range(0, len(sessions), at_once):
            some = sessions[start : start + at_once]
            queries = np.array([self._vector_of(session) for session in some], np.float32)
            for session, query, scores in zip(some, queries, queries @ self._vectors.T, strict=True):
                rows = best(scores, k + len(session)).tolist() if query.any() else []
                lists.append(first_allowed([self._ids[row] for row in rows], session, k, repeats))
        return lists

    def _vector_of(self, session: Session) -> np.ndarray:
        rows = [self._row_of[item] for item in reversed(session) if item in self._row_of]
        return np.asarray(RECENCY ** np.arange(len(rows)) @ self._vectors[rows])
