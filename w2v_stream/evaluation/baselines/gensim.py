"""The baseline that most teams start from: gensim's skip-gram."""

from gensim.models import Word2Vec

from w2v_stream.evaluation.baselines.refits import Refitted
from w2v_stream.evaluation.log import Log
from w2v_stream.evaluation.replay import Session
from w2v_stream.evaluation.vectors import NearestItems

EPOCHS = 2
LEARNING_RATE = 0.12  # above gensim's default, to make up for the few epochs


class Gensim(Refitted):
    """Trained further on the new events at each refit.

    It recommends from the centred sum of its input and output vectors, which does better than its input vectors.
    """

    name = "gensim"

    def __init__(self, log: Log, dim: int) -> None:
        super().__init__(log)
        self._model = Word2Vec(vector_size=dim, sg=1, min_count=1, alpha=LEARNING_RATE, window=3, workers=1)

    def fit(self, start: int, end: int) -> NearestItems:
        model, log, sessions = self._model, self._log, dict[int, Session]()
        for session, item in zip(log.sessions[start:end].tolist(), log.items[start:end].tolist(), strict=True):
            sessions.setdefault(session, []).append(log.ids[item])
        model.build_vocab(sessions.values(), update=start > 0)
        model.train(sessions.values(), total_examples=len(sessions), epochs=EPOCHS)
        vectors = model.wv.vectors + model.syn1neg
        return NearestItems(list(model.wv.index_to_key), vectors - vectors.mean(axis=0))
