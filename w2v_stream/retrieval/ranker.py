"""The small network that scores a candidate from its features."""

import numpy as np

from w2v_stream.native.arrays import Floats, Records
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import Lanes, as_rows, blank, load
from w2v_stream.native.maths import dot, maximum
from w2v_stream.retrieval.features import FEATURES

# The weights are one row from each feature to the units, then the row from the units to the score.
UNITS, OUTPUT = 32, FEATURES
# Unit 0 is linear, and alone gives a sensible order from the first event. The others are rectified.
FLOORS = as_rows(np.array([[-np.inf] + [0] * (UNITS - 1)], np.float32))


@piece
def activations(weights: Records, features: Floats, n: int) -> Lanes:
    even = odd = blank(weights, 0)  # two sums, so that neither waits for the other
    for feature in range(0, FEATURES, 2):
        even += load(weights, feature) * features[n, feature]
        odd += load(weights, feature + 1) * features[n, feature + 1]
    return maximum(even + odd, load(FLOORS, 0))


@kernel
def score(weights: Records, features: Floats) -> Floats:
    scores = np.empty(len(features), np.float32)
    for n in range(len(features)):
        scores[n] = dot(activations(weights, features, n), load(weights, OUTPUT))
    return scores
