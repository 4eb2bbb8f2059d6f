"""The numbers by which the ranker judges a candidate. For most of them, 0 means no evidence."""

import numpy as np

from w2v_stream.native.arrays import Floats, Ints, Records
from w2v_stream.native.jit import kernel
from w2v_stream.native.lanes import REGISTER, blank, load, prefetch, store
from w2v_stream.native.maths import dot, log2, unit
from w2v_stream.retrieval.evidence import Evidence, place_of
from w2v_stream.retrieval.signals import HALF_LIVES, Signals, counts_at

FEATURES = 2 * REGISTER
SIGNALS = {"transitions": slice(0, 12), "trending": slice(12, 16), "vectors": slice(16, 20), "session": slice(20, 24)}
_GAINS = np.array([*[300] * 9, 1, 1, 1, 2, 2, 1, 1], np.float32)
_COUNTS = np.dtype([("lanes", np.float32, (len(HALF_LIVES),))])


@kernel
def session_vectors(vectors: Records, history: Ints) -> Records:
    """Four views of a session: its recent drift, its whole, its last item and the one before."""
    views = np.empty(4, vectors.dtype)
    recent = whole = second = blank(vectors, 0)
    last = load(vectors, history[0]) if len(history) else blank(vectors, 0)
    back = 0
    for at in range(len(history)):
        if at == 0 or history[at] != history[at - 1]:
            vector = load(vectors, history[at])
            recent += vector * 0.7**back
            whole += vector * 0.95**back
            second = vector if back == 1 else second
            back += 1
    store(views, 0, unit(recent))
    store(views, 1, unit(whole))
    store(views, 2, last)
    store(views, 3, second)
    return views


@kernel
def describe(signals: Signals, history: Ints, evidence: Evidence, rows: Ints) -> Floats:
    """One row of features for each of `rows`."""
    vectors, counts = signals.vectors, signals.counts
    for row in rows:
        prefetch(vectors, row)
        prefetch(counts, row)
    views = session_vectors(vectors, history)
    shared = np.zeros(REGISTER, np.float32)
    shared[15] = 1
    if len(history):
        repeats = 0
        for at in range(len(history)):
            for before in range(at + 1, len(history)):
                if history[before] == history[at]:
                    repeats += 1
                    shared[14] += at == 0
                    break
        shared[9] = np.log2(1 + signals.directory[history[0]]["mass"]) / 4 - 1
        shared[10] = np.log2(len(history)) / 2 - 0.5
        shared[11] = 2 * repeats / len(history)
        shared[12] = 2 * dot(load(views, 2), load(views, 3))
        shared[13] = len(history) == 1

    features = np.empty((len(rows), FEATURES), np.float32)
    flat = features.reshape(-1)
    heat = np.empty(1, _COUNTS)
    for n, row in enumerate(rows):
        start = n * FEATURES
        store(flat, start, load(evidence.sums, place_of(evidence, row) * REGISTER))
        store(flat, start + REGISTER, load(shared, 0))
        store(heat, 0, counts_at(counts, row, signals.now))
        for scale in range(4):
            features[n, 12 + scale] = heat[0]["lanes"][scale]
        vector = load(vectors, row)
        for view in range(4):
            features[n, 16 + view] = 2 * dot(vector, load(views, view))
        times = 0
        for at in range(len(history) - 1, -1, -1):
            if history[at] == row:
                times += 1
                features[n, 20], features[n, 21], features[n, 22], features[n, 23] = 1, at == 0, 2 / (1 + at), times / 4
    for n in range(len(rows)):
        store(flat, n * FEATURES, log2(1 + load(flat, n * FEATURES) * load(_GAINS, 0)) * 0.25)
    return features
