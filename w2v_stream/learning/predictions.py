"""Predictions of a sample of events, made before they are learnt. They train the ranker and measure live quality.

They leave out the scan for the session's nearest vectors, so their cost does not grow with the catalogue.
"""

import numpy as np

from w2v_stream.learning.descent import Descent, descend, descent_over, first_matrices
from w2v_stream.native.arrays import Arrays, Floats, Ints, Longs, Mask, Records, from_bytes, to_bytes
from w2v_stream.native.hashing import random_below, random_bits
from w2v_stream.native.jit import kernel, piece
from w2v_stream.retrieval.candidates import candidates
from w2v_stream.retrieval.features import SEEN
from w2v_stream.retrieval.ranker import score
from w2v_stream.retrieval.search import best
from w2v_stream.retrieval.signals import Signals

K, RECENT = 20, 2000  # quality is that of the best K, over the RECENT last predictions
LINKED = 64
# What was recommended (filled up with -1), and the reciprocal rank of what came next: there and among the trending.
_OUTCOME = np.dtype([("rows", np.int32, (K,)), ("model", np.float32), ("trending", np.float32)])


@kernel
def _sample(count: int, now: int, every: int, seed: int) -> Longs:
    sampled, size = np.empty(count, np.int64), 0
    for at in range(count):
        sampled[size] = at
        size += random_below(random_bits(~seed, now + at), min(every, 4 + (now + at) // 512)) == 0
    return sampled[:size]


@piece
def _contains(rows: Ints, row: int) -> bool:
    found = False
    for other in rows:
        found |= other == row
    return found


@piece
def _reciprocal_rank(rows: Ints, target: int, history: Ints) -> float:
    """Among the first K of `rows` that are not in the history."""
    rank = 0
    for row in rows:
        rank += not _contains(history, row)
        if row == target:
            return 1 / rank if rank <= K else 0
    return 0


@kernel
def _predict(signals: Signals, descent: Descent, histories: Ints, targets: Ints, outcomes: Records, made: int) -> int:
    given = np.empty(histories.shape[1] + len(signals.trending), np.int32)
    for n, target in enumerate(targets):
        if histories[n, 0] < 0:
            continue
        known = 0
        for row in histories[n]:
            if row >= 0 and signals.served[row]:
                given[known] = row
                known += 1
        for at, row in enumerate(signals.trending):
            given[known + at] = row
        history, top = given[:known], signals.trending[:K]
        if known:
            start, none = given[: known + len(signals.trending)], given[:0]
            rows, features = candidates(signals, history, start, LINKED, none, none)
            scores = score(descent.weights, features)
            for at in range(len(rows)):
                if rows[at] == target:
                    descend(descent, features, scores, at)
            for at in range(len(rows)):
                scores[at] = -np.inf if features[at, SEEN] else scores[at]
            top = best(scores, K)
            for at in range(len(top)):
                top[at] = rows[top[at]]
        if not _contains(histories[n], target):  # by default, `recommend` does not offer the session's own items
            outcome = outcomes[made % RECENT]
            for at in range(K):
                outcome["rows"][at] = top[at] if at < len(top) else -1
            outcome["model"] = _reciprocal_rank(top, target, history)
            outcome["trending"] = _reciprocal_rank(signals.trending, target, history)
            made += 1
    return made


class Predictions:
    def __init__(self, every: int, seed: int) -> None:
        self.every, self._seed = every, seed
        self._matrices = first_matrices(seed)
        self._descent = descent_over(self._matrices, np.zeros(1, np.int64))
        self._outcomes, self.made = np.zeros(RECENT, _OUTCOME), 0

    def sample(self, count: int, now: int) -> Longs:
        """Which of the next events to predict. A young model predicts more, to get its ranker going."""
        return _sample(count, now, self.every, self._seed)

    def make(self, signals: Signals, histories: Ints, targets: Ints) -> None:
        if len(targets):
            self.made = _predict(signals, self._descent, histories, targets, self._outcomes, self.made)

    def weights(self) -> Floats:
        """The ranker's weights, to serve."""
        return self._descent.served["lanes"]

    def quality(self, served: Mask) -> dict[str, float]:
        """The recent figures of `Stats`, once there are any."""
        outcomes = self._outcomes[: self.made]
        if not len(outcomes):
            return {}
        shown = np.unique(outcomes["rows"][outcomes["rows"] >= 0])
        return {
            "hit_rate": float(np.mean(outcomes["model"] > 0)),
            "reciprocal_rank": float(np.mean(outcomes["model"])),
            "trending_hit_rate": float(np.mean(outcomes["trending"] > 0)),
            "trending_reciprocal_rank": float(np.mean(outcomes["trending"])),
            "coverage": float(served[shown].sum() / max(1, served.sum())),
        }

    def arrays(self) -> Arrays:
        counters = np.array([self._descent.examples[0], self.made])
        return {"matrices": self._matrices, "outcomes": to_bytes(self._outcomes), "counters": counters}

    def restore(self, arrays: Arrays) -> None:
        self._matrices[:], self._outcomes = arrays["matrices"], from_bytes(arrays["outcomes"], _OUTCOME)
        self._descent.examples[0], self.made = arrays["counters"].tolist()
