import numpy as np

from w2v_stream.learning.descent import RIDGE, add_gradient, descend, descent_over, first_matrices
from w2v_stream.retrieval.features import FEATURES
from w2v_stream.retrieval.ranker import score


def plain_score(weights, features):
    units = features @ weights[:-1]
    units[:, 1:] = np.maximum(units[:, 1:], 0)
    return units @ weights[-1]


def correlated_features(rng, count):
    features = (0.5 * rng.normal(size=(count, FEATURES)) + rng.normal(size=(count, 1)) + 1).astype(np.float32)
    features[:, -1] = 1
    return features


def test_scores_and_gradients_match_numpy():
    rng, matrices = np.random.default_rng(0), first_matrices(0)
    matrices[0] = rng.normal(0, 0.2, matrices[0].shape)
    descent, weights = descent_over(matrices, np.zeros(1, np.int64)), matrices[0].astype(float)
    features = correlated_features(rng, 37)

    def loss(weights):
        scores = plain_score(weights, features)
        return np.logaddexp.reduce(scores) - scores[5]

    scores = score(descent.weights, features)
    np.testing.assert_allclose(scores, plain_score(weights, features), atol=1e-4)
    add_gradient(descent, features, scores, 5, 10**6)
    nudges = 1e-6 * np.eye(weights.size).reshape(-1, *weights.shape)
    expected = [(loss(weights + nudge) - loss(weights - nudge)) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(descent.gradient["lanes"].ravel(), expected, atol=1e-3)

    descent.gradient["lanes"] = 0
    for descent.examples[0] in range(500):
        add_gradient(descent, features, scores, 5, 4)
    np.testing.assert_allclose(descent.gradient["lanes"].ravel() / 500, expected, atol=0.02)


def test_it_learns_a_rule_that_is_not_linear_and_whitens_the_features():
    rng = np.random.default_rng(1)
    descent = descent_over(first_matrices(1), np.zeros(1, np.int64))

    def example():
        features = correlated_features(rng, 10)
        return features, int(np.abs(features[:, 4] - features[:, 9]).argmax())

    for features, target in (example() for _ in range(6400)):
        descend(descent, features, score(descent.weights, features), target)
    hits = [score(descent.served, features).argmax() == target for features, target in (example() for _ in range(300))]
    assert np.mean(hits) > 0.7

    whitener, moments = descent.whitener["lanes"][:-1], descent.moments["lanes"][:-1] + RIDGE * np.eye(FEATURES)
    np.testing.assert_allclose(whitener @ moments @ whitener.T, np.eye(FEATURES), atol=1e-3)
