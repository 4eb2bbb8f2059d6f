"""Each variant's step against the gradient of its loss, as NumPy finds it by finite differences."""

import numpy as np
import pytest

from w2v_stream.learning.alias import draws
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.word2vec.objectives import FullSoftmax, Job, NegativeSampling
from w2v_stream.learning.word2vec.tree import Tree
from w2v_stream.learning.word2vec.windows import Lists
from w2v_stream.native.lanes import as_rows, padded_copy

ITEMS, DIM, RATE, SEED, NEGATIVES = 21, 20, 0.1, 5, 19
OBJECTIVES = {"negative": NegativeSampling, "hierarchical": Tree, "softmax": FullSoftmax}


def losses(name, objective, hidden, outputs, centre):
    """The textbook's, for each hidden vector."""
    scores = hidden @ outputs.T
    if name == "softmax":
        return np.log(np.exp(scores).sum(axis=1)) - scores[:, centre]
    if name == "negative":
        noise = draws(objective._noise.table, SEED, 0, NEGATIVES)
        return np.logaddexp(0, -scores[:, centre]) + np.logaddexp(0, scores[:, noise[noise != centre]]).sum(axis=1)
    total, branch = 0, objective.shape.leaves[centre]
    while branch >= 0:
        node, is_right = divmod(branch, 2)
        total += np.logaddexp(0, -scores[:, node] if is_right else scores[:, node])
        branch = objective.shape.nodes[node]
    return total


def gradient(function, matrix):
    slopes = np.zeros_like(matrix)
    for place in np.ndindex(matrix.shape):
        nudge = np.zeros_like(matrix)
        nudge[place] = 1e-5
        slopes[place] = (function(matrix + nudge) - function(matrix - nudge)) / 2e-5
    return slopes


@pytest.mark.parametrize("name", OBJECTIVES)
@pytest.mark.parametrize("architecture", ["skipgram", "cbow"])
@pytest.mark.parametrize(("centre", "context"), [(0, [7]), (20, [3, 20, 3]), (11, list(range(10)))])
def test_a_step_follows_the_gradient(architecture, name, centre, context):
    options = {"negatives": NEGATIVES} if name == "negative" else {}
    settings = ModelSettings(preset="word2vec", architecture=architecture, objective=name, dim=DIM, **options)
    rng, objective, is_cbow = np.random.default_rng(0), OBJECTIVES[name](settings), architecture == "cbow"
    matrix = padded_copy(rng.normal(0, 0.5, (ITEMS, DIM)))
    objective.admit(np.arange(ITEMS, dtype=np.int32), ITEMS)
    objective.recount(0.5 ** np.arange(1.0, ITEMS + 1), matrix, 0)  # the longest path fills more than a register
    objective.prepare(1)
    objective.vectors(slice(ITEMS))[:] = rng.normal(0, 0.5, (objective.extent, DIM))
    inputs, outputs = matrix[:, :DIM].astype(float), objective.vectors(slice(ITEMS)).astype(float)

    def loss(inputs, outputs):
        hidden = inputs[context].mean(axis=0, keepdims=True) if is_cbow else inputs[context]
        return losses(name, objective, hidden, outputs, centre)

    contexts = Lists(np.int32(context), np.int32([0, len(context)]))
    reported, count = objective.train(as_rows(matrix), Job(np.int32([centre]), contexts, (RATE, RATE), SEED))

    whole = len(context) if is_cbow else 1  # the original tool does not share a mean's step out among its items
    by_inputs = gradient(lambda nudged: loss(nudged, outputs).sum(), inputs) * whole
    by_outputs = gradient(lambda nudged: loss(inputs, nudged).sum(), outputs)
    np.testing.assert_allclose((inputs - matrix[:, :DIM]) / RATE, by_inputs, atol=1e-3)
    np.testing.assert_allclose((outputs - objective.vectors(slice(ITEMS))) / RATE, by_outputs, atol=1e-3)
    assert reported == pytest.approx(loss(inputs, outputs)[:count].sum(), rel=1e-3)
    assert not matrix[:, DIM:].any()
