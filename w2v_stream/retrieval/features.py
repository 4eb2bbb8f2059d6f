"""The numbers by which the ranker judges a candidate. They are all of about unit size, and 0 means no evidence."""

import numpy as np

from w2v_stream.native.arrays import Floats, Ints, Records
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import REGISTER, bits_equal, blank, load, prefetch, store
from w2v_stream.native.maths import dot, log2, lowest_bit, ones, unit
from w2v_stream.retrieval.evidence import HISTORY, IS_SHARE, SUMS, Evidence, place_of
from w2v_stream.retrieval.signals import Signals, counts_at

# Where each group of features starts. The first two groups are logarithms.
LINKS, COUNTS, COSINES, SEEN, SESSION, FEATURES = 0, SUMS, 16, 20, 24, 32
SIGNALS = {
    "transitions": slice(LINKS, COUNTS),
    "trending": slice(COUNTS, COSINES),
    "vectors": slice(COSINES, SEEN),
    "seen": slice(SEEN, SESSION),
}
_GAINS = 1 + 299 * IS_SHARE


@kernel
def session_vectors(vectors: Records, history: Ints) -> Records:
    """Four views of a session: where it is heading, its whole, its last item and the one before."""
    heading = whole = last = second = blank(vectors, 0)
    back, fast, slow = 0, 1.0, 1.0
    for at in range(len(history)):
        if at == 0 or history[at] != history[at - 1]:
            vector = load(vectors, history[at])
            heading, whole = heading + vector * fast, whole + vector * slow
            last, second = vector if back == 0 else last, vector if back == 1 else second
            back, fast, slow = back + 1, fast * 0.7, slow * 0.95
    views = np.empty(4, vectors.dtype)
    store(views, 0, unit(heading))
    store(views, 1, unit(whole))
    store(views, 2, last)
    store(views, 3, second)
    return views


@piece
def _describe_session(features: Floats, signals: Signals, history: Ints, recent: Ints, views: Records) -> None:
    """What is the same for every candidate: it tells the ranker which signals to trust this time."""
    repeats = 0
    for at in range(len(history)):
        repeats += bits_equal(recent, 0, history[at]) >> (at + 1) != 0
    features[0] = np.log2(1 + signals.directory[history[0]]["mass"]) / 4
    features[1] = np.log2(len(history)) / 2
    features[2] = len(history) == 1
    features[3] = 2 * repeats / len(history)
    features[4] = bits_equal(recent, 0, history[0]) > 1
    features[5] = 2 * dot(load(views, 2), load(views, 3))
    features[6] = 2 * dot(load(views, 2), load(views, 1))
    features[7] = 1


@kernel
def describe(signals: Signals, history: Ints, evidence: Evidence, rows: Ints) -> Floats:
    """One row of features for each of `rows`, given a history of at least one event."""
    vectors, counts = signals.vectors, signals.counts
    for row in rows:
        prefetch(vectors, row)
        prefetch(counts, row)
    views, recent = session_vectors(vectors, history), np.empty(HISTORY, np.int32)
    for at in range(HISTORY):
        recent[at] = history[at] if at < len(history) else -1
    shared = np.zeros(REGISTER, np.float32)
    _describe_session(shared[SESSION - REGISTER :], signals, history, recent, views)

    features = np.empty((len(rows), FEATURES), np.float32)
    for n, row in enumerate(rows):
        start = n * FEATURES
        store(features, start + LINKS, load(evidence.sums, place_of(evidence, row) * REGISTER))
        store(features, start + COUNTS, counts_at(counts, row, signals.now))
        store(features, start + REGISTER, load(shared, 0))
        for view in range(4):
            features[n, COSINES + view] = 2 * dot(load(vectors, row), load(views, view))
        seen = bits_equal(recent, 0, row)
        if seen:
            features[n, SEEN], features[n, SEEN + 1] = 1, seen & 1
            features[n, SEEN + 2], features[n, SEEN + 3] = 2 / (1 + lowest_bit(seen)), ones(seen) / 4
    for start in range(0, features.size, FEATURES):
        store(features, start, log2(1 + load(features, start) * load(_GAINS, 0)) / 4)
    return features
