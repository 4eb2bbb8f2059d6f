"""Trains the ranker on predictions made before their events are learnt."""

import numpy as np

from w2v_stream.native.arrays import Arrays, Floats, Ints, Records
from w2v_stream.native.jit import kernel
from w2v_stream.native.lanes import as_rows, blank, if_above, load, sqrt, store
from w2v_stream.retrieval.features import FEATURES
from w2v_stream.retrieval.ranker import DIRECT, OUTPUT, candidates, hidden_units, score
from w2v_stream.retrieval.signals import Signals


@kernel
def descend(weights: Records, squares: Records, features: Floats, target: int, rate: float) -> None:
    errors = score(weights, features)
    errors = np.exp(errors - errors.max())
    errors /= errors.sum()
    errors[target] -= 1
    rows = features.reshape(-1).view(weights.dtype)
    gradient = np.zeros(len(weights), weights.dtype)
    for n, error in enumerate(errors):
        if abs(error) > 1e-3:
            hidden = hidden_units(weights, features, n)
            store(gradient, DIRECT, load(gradient, DIRECT) + load(rows, n) * error)
            store(gradient, OUTPUT, load(gradient, OUTPUT) + hidden * error)
            back = if_above(hidden, 0, load(weights, OUTPUT) * error, blank(weights, 0))
            for feature in range(FEATURES):
                store(gradient, feature, load(gradient, feature) + back * features[n, feature])
    for row in range(len(weights)):
        step = load(gradient, row)
        store(squares, row, load(squares, row) + step * step)
        store(weights, row, load(weights, row) - step * rate / sqrt(load(squares, row) + 0.1))


@kernel
def _practise(signals: Signals, weights: Records, squares: Records, histories: Ints, targets: Ints) -> None:
    for n, target in enumerate(targets):
        history, length = histories[n], 0
        for row in histories[n]:
            if row >= 0 and signals.served[row]:
                history[length] = row
                length += 1
        if length and signals.served[target]:
            rows, features = candidates(signals, history[:length], history[:0], 0)
            for at in range(len(rows)):
                if rows[at] == target:
                    descend(weights, squares, features, at, 0.1)


class Coach:
    def __init__(self, seed: int) -> None:
        self.weights = np.zeros((FEATURES + 2, FEATURES), np.float32)
        self.weights[:FEATURES] = np.random.default_rng(seed).normal(0, 0.2, (FEATURES, FEATURES))
        self.weights[DIRECT, [1, 8, 13, 16]] = 0.3, 1, 0.7, 1.5
        self._squares = np.zeros_like(self.weights)

    def practise(self, signals: Signals, histories: Ints, targets: Ints) -> None:
        _practise(signals, as_rows(self.weights), as_rows(self._squares), histories, targets)

    def arrays(self) -> Arrays:
        return {"weights": self.weights, "squares": self._squares}

    def restore(self, arrays: Arrays) -> None:
        self.weights, self._squares = arrays["weights"].copy(), arrays["squares"].copy()
