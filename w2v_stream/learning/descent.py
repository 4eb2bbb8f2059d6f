"""How the ranker's weights learn: a softmax over the candidates, descended in whitened coordinates.

The features are strongly correlated, and plain descent would need several times the examples. So each step is taken
as if the features had been decorrelated, by their recent second moments, and is then scaled as in RMSProp.
"""

from typing import NamedTuple

import numpy as np

from w2v_stream.native.arrays import Floats, Longs, Records, aligned_zeros
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import REGISTER, as_rows, blank, if_above, load, sqrt, store
from w2v_stream.native.maths import LOG2_E, exp2
from w2v_stream.retrieval.features import COSINES, COUNTS, FEATURES, LINKS
from w2v_stream.retrieval.ranker import FLOORS, OUTPUT, UNITS, activations

RATE, OUTPUT_RATE, BATCH = 0.05, 0.15, 4
DRAWS = 16  # candidates that stand in for the whole softmax in a gradient
RIDGE = 0.1  # added to each feature's variance, so that a constant one is not blown up
# What each running mean keeps: per step for the first two, per example for the moments.
KEEP_SQUARES, KEEP_SERVED, KEEP_MOMENTS = 0.999, 0.99, 0.999
_WHITEN_EVERY = 64


class Descent(NamedTuple):
    """Matrices shaped like the weights. There are as many units as features, so the square ones fit too."""

    weights: Records
    served: Records  # a running mean of the weights, which is less noisy
    gradient: Records
    squares: Records
    moments: Records
    whitener: Records
    examples: Longs  # one number


def first_matrices(seed: int) -> Floats:
    """The matrices of a `Descent` that has seen nothing: it ranks by links, recent counts and the session's vector."""
    matrices = aligned_zeros((6, FEATURES + 1, UNITS), np.float32)
    weights, served, _, _, _, whitener = matrices
    weights[:FEATURES, 1:] = np.random.default_rng(seed).normal(0, 0.1, (FEATURES, UNITS - 1))
    weights[[LINKS, LINKS + 2, COUNTS + 1, COSINES, OUTPUT], 0] = 1.5, 0.5, 0.7, 1.5, 1
    served[:], whitener[:FEATURES] = weights, np.eye(FEATURES)
    return matrices


def descent_over(matrices: Floats, examples: Longs) -> Descent:
    weights, served, gradient, squares, moments, whitener = map(as_rows, matrices)
    return Descent(weights, served, gradient, squares, moments, whitener, examples)


@piece
def _whiten(moments: Records, whitener: Records, reduced: Records) -> None:
    """Gram-Schmidt: rows that mix the features into uncorrelated ones. The last, which is constant, centres them."""
    for row in range(FEATURES):
        store(reduced, row, load(moments, row))
        store(whitener, row, blank(whitener, 0))
        reduced[row]["lanes"][row] += RIDGE
        whitener[row]["lanes"][row] = 1
    for done in range(FEATURES - 1, -1, -1):
        variance = max(reduced[done]["lanes"][done], RIDGE)
        for row in range(done):
            overlap = reduced[row]["lanes"][done] / variance
            store(reduced, row, load(reduced, row) - load(reduced, done) * overlap)
            store(whitener, row, load(whitener, row) - load(whitener, done) * overlap)
        store(whitener, done, load(whitener, done) / np.sqrt(variance))


@piece
def _step(descent: Descent, steps: Records) -> None:
    weights, gradient, whitener = descent.weights, descent.gradient, descent.whitener
    for row in range(FEATURES + 1):
        slope = load(gradient, OUTPUT) if row == OUTPUT else blank(gradient, 0)
        for feature in range(row, FEATURES):
            slope += load(gradient, feature) * whitener[row]["lanes"][feature]
        squares = load(descent.squares, row) * KEEP_SQUARES + slope * slope
        store(descent.squares, row, squares + 1e-12)  # which keeps an idle one from becoming subnormal
        store(steps, row, slope * (OUTPUT_RATE if row == OUTPUT else RATE) / sqrt(squares + 0.1))
    keep = min(KEEP_SERVED, 1 - 8 / (8 + descent.examples[0] / BATCH))
    for feature in range(FEATURES + 1):
        step = load(steps, OUTPUT) if feature == OUTPUT else blank(steps, 0)
        for row in range(feature + 1 if feature < OUTPUT else 0):
            step += load(steps, row) * whitener[row]["lanes"][feature]
        store(weights, feature, load(weights, feature) - step)
        store(descent.served, feature, load(descent.served, feature) * keep + load(weights, feature) * (1 - keep))
        store(gradient, feature, blank(gradient, 0))


@kernel
def add_gradient(descent: Descent, features: Floats, scores: Floats, target: int, draws: int) -> None:
    """Add the gradient of -log softmax(scores)[target] to `descent.gradient`.

    Candidates are drawn at even steps through their summed chances. That is unbiased, unlike leaving out the
    unlikely ones, which teaches the ranker to overrate them.
    """
    weights, gradient = descent.weights, descent.gradient
    odds, top, total = np.zeros(len(scores) + REGISTER, np.float32), scores[0], np.float32(0)
    for n in range(len(scores)):
        odds[n], top = scores[n], max(top, scores[n])
    for n in range(0, len(scores), REGISTER):
        store(odds, n, exp2((load(odds, n) - top) * LOG2_E))
    for n in range(len(scores)):
        total += odds[n]
    reach = descent.examples[0] * 0.618034 % 1  # the golden ratio spreads the first steps evenly
    for n in range(len(scores)):
        reach += odds[n] / total * draws
        drawn = np.floor(reach)
        reach -= drawn
        error = np.float32(drawn / draws - (n == target))
        if error != 0:
            units = activations(weights, features, n)
            store(gradient, OUTPUT, load(gradient, OUTPUT) + units * error)
            slopes = if_above(units, load(FLOORS, 0), load(weights, OUTPUT) * error, 0)
            for feature in range(FEATURES):
                store(gradient, feature, load(gradient, feature) + slopes * features[n, feature])


@kernel
def descend(descent: Descent, features: Floats, scores: Floats, target: int) -> None:
    """Learn from one example: among these candidates, `target` came next."""
    add_gradient(descent, features, scores, target, DRAWS)
    descent.examples[0] += 1
    examples, rows = descent.examples[0], features.reshape(-1).view(descent.moments.dtype)
    keep = min(KEEP_MOMENTS, 1 - 1 / examples)
    one, other = examples * 7 % len(rows), (examples * 7 + len(rows) // 2) % len(rows)
    for feature in range(FEATURES):
        sample = load(rows, one) * features[one, feature] + load(rows, other) * features[other, feature]
        store(descent.moments, feature, load(descent.moments, feature) * keep + sample * ((1 - keep) / 2) + 1e-20)
    if examples % BATCH == 0:
        scratch = np.empty(FEATURES + 1, descent.weights.dtype)
        if examples % _WHITEN_EVERY == 0:
            _whiten(descent.moments, descent.whitener, scratch)
        _step(descent, scratch)
