"""The baseline that most teams start from: gensim's skip-gram."""

import numpy as np
from gensim.models import Word2Vec

from w2v_stream.evaluation.log import Log
from w2v_stream.evaluation.replay import Session
from w2v_stream.evaluation.vectors import NearestItems

REFITS = 20
EPOCHS = 2
LEARNING_RATE = 0.12  # above gensim's default, to make up for the few epochs


class Gensim:
    """Trained further on the new events each time a twentieth of the log has gone by, so its cost is linear.

    It recommends from the centred sum of its input and output vectors, which does better than its input vectors.
    """

    name = "gensim"

    def __init__(self, log: Log, dim: int) -> None:
        self._log, self._fitted = log, 0
        self._model = Word2Vec(vector_size=dim, sg=1, min_count=1, alpha=LEARNING_RATE, window=3, workers=1)
        self._nearest = NearestItems([], np.zeros((0, dim), np.float32))
        self.note = (
            f"gensim is refit about every {len(log) // REFITS:,} events, with {EPOCHS} epochs over the new ones. "
            "The others learn at every stop."
        )

    def learn(self, start: int, end: int) -> None:
        if (end + 1) * REFITS // len(self._log) == (start + 1) * REFITS // len(self._log):
            return
        model, sessions = self._model, self._sessions(self._fitted, end)
        model.build_vocab(sessions, update=self._fitted > 0)
        model.train(sessions, total_examples=len(sessions), epochs=EPOCHS)
        vectors = model.wv.vectors + model.syn1neg
        self._nearest = NearestItems(list(model.wv.index_to_key), vectors - vectors.mean(axis=0))
        self._fitted = end

    def recommend(self, sessions: list[Session], k: int, repeats: bool) -> list[list[str]]:
        return self._nearest.recommend(sessions, k, repeats)

    def _sessions(self, start: int, end: int) -> list[Session]:
        sessions: dict[int, Session] = {}
        for session, item in zip(
            self._log.sessions[start:end].tolist(), self._log.items[start:end].tolist(), strict=True
        ):
            sessions.setdefault(session, []).append(self._log.ids[item])
        return list(sessions.values())
