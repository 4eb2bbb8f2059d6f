"""Candidates for a session, and the small network that scores them."""

import numpy as np

from w2v_stream.native.arrays import Floats, Ints, Records
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import REGISTER, Lanes, blank, load
from w2v_stream.native.maths import dot, maximum
from w2v_stream.retrieval.evidence import SHORTLIST, gather, place_of, promises
from w2v_stream.retrieval.features import FEATURES, describe, session_vectors
from w2v_stream.retrieval.search import best, is_among, nearest
from w2v_stream.retrieval.signals import Signals

# The weights are rows as wide as the features: one from each feature to the hidden units, then these two.
OUTPUT, DIRECT = FEATURES, FEATURES + 1


@piece
def hidden_units(weights: Records, features: Floats, n: int) -> Lanes:
    total = blank(weights, 0)
    for feature in range(FEATURES):
        total += load(weights, feature) * features[n, feature]
    return maximum(total, 0)


@kernel
def score(weights: Records, features: Floats) -> Floats:
    """A linear score of each row of features, plus a correction through one hidden layer."""
    scores = np.empty(len(features), np.float32)
    rows = features.reshape(-1).view(weights.dtype)
    for n in range(len(features)):
        direct = dot(load(rows, n), load(weights, DIRECT))
        scores[n] = direct + dot(hidden_units(weights, features, n), load(weights, OUTPUT))
    return scores


@kernel
def candidates(signals: Signals, history: Ints, hidden: Ints, neighbours: int) -> tuple[Ints, Floats]:
    """Rows worth scoring, and their features: linked, trending, seen, and the `neighbours` nearest to the session."""
    near = history[:0]
    if neighbours > 0:
        near, _ = nearest(signals.vectors, signals.served, session_vectors(signals.vectors, history), neighbours, hidden)
    evidence = gather(signals, history, len(history) + len(signals.trending) + len(near))
    chosen = np.zeros(len(evidence.rows), np.bool_)
    for place in best(promises(evidence), SHORTLIST):
        chosen[place] = True
    for source in (history, signals.trending, near):
        for row in source:
            chosen[place_of(evidence, row)] = True
    rows, count = np.empty(evidence.count[0], np.int32), 0
    for place in range(len(rows)):
        row = evidence.rows[place]
        if chosen[place] and signals.served[row] and not is_among(row, hidden):
            rows[count] = row
            count += 1
    return rows[:count], describe(signals, history, evidence, rows[:count])


@kernel
def features_of(signals: Signals, history: Ints, rows: Ints) -> Floats:
    return describe(signals, history, gather(signals, history, len(rows)), rows)
