import heapq

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2v_stream import Item2Vec
from w2v_stream.learning.word2vec.carry import carried
from w2v_stream.learning.word2vec.huffman import ABSENT, Shape, reshaped
from w2v_stream.runtime.metrics import model_metrics


def signs_of(shape):
    """For each row and node: 1 or -1 for the side on which the row's leaf is, and 0 if it is not below the node."""
    signs = np.zeros((len(shape.leaves), len(shape.nodes)))
    for row, branch in enumerate(shape.leaves):
        while branch >= 0:
            signs[row, branch // 2], branch = 2 * (branch % 2) - 1, shape.nodes[branch // 2]
    return signs


def log_chances(shape, vectors, hidden):
    """For each hidden vector and row."""
    scores, signs = hidden.astype(float) @ vectors[: len(shape.nodes)].T, signs_of(shape)
    logs = -np.logaddexp(0, -scores) @ (signs > 0).T - np.logaddexp(0, scores) @ (signs < 0).T
    return np.where(shape.leaves == ABSENT, -np.inf, logs)


def huffman_cost(weights):
    heap, cost = sorted(weights), 0
    while len(heap) > 1:
        joined = heapq.heappop(heap) + heapq.heappop(heap)
        heapq.heappush(heap, joined)
        cost += joined
    return cost


def sessions(count, seed, groups=20, size=30):
    """Each seed has other favourites."""
    rng = np.random.default_rng(seed)
    odds = rng.permutation(1 / np.arange(1, size + 1))
    picks = rng.choice(size, (count, 6), p=odds / odds.sum())
    return [[f"{group}-{n}" for n in row] for group, row in zip(rng.integers(groups, size=count), picks, strict=True)]


def tree_model(**options):
    model = Item2Vec(**{"objective": "hierarchical", "dim": 32, "min_count": 1, "sample": 0, "epochs": 1} | options)
    return model, model._state.model._preset


def chances_in(preset):
    hidden = preset.inputs.matrix[: preset.inputs.extent]
    return np.exp(log_chances(preset.objective.shape, preset.objective.matrix, hidden))


def no_tree(rows):
    return Shape(np.full(rows, ABSENT, np.int32), np.zeros(0, np.int32))


@settings(deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 1000), min_size=30, max_size=30).filter(any), min_size=1, max_size=4))
def test_every_rebuild_gives_a_whole_tree_with_optimal_code_lengths(histories):
    shape, rng = no_tree(30), np.random.default_rng(0)
    for counts in np.array(histories, float):
        rows = np.flatnonzero(counts).astype(np.int32)
        shape = reshaped(shape, rows, counts[rows])
        assert np.abs(signs_of(shape)).sum(axis=1) @ counts == huffman_cost(counts[rows])
        assert (shape.nodes // 2 < np.arange(len(shape.nodes))).all()
        chances = np.exp(log_chances(shape, rng.normal(size=(30, 4)), rng.normal(size=(3, 4))))
        np.testing.assert_allclose(chances.sum(axis=1), 1)
        assert ((chances > 0) == (counts > 0)).all()


def test_a_rebuild_from_the_same_counts_changes_no_probability():
    rng, rows = np.random.default_rng(0), np.arange(200, dtype=np.int32)
    shares = rng.dirichlet(np.ones(200))
    old = reshaped(no_tree(200), rows, shares)
    vectors, hidden = np.float32(rng.normal(0.1, 0.4, (2, 199, 16)))
    new = reshaped(old, rows, shares)
    after = log_chances(new, carried(vectors, old, new, shares, hidden), hidden)
    np.testing.assert_allclose(after, log_chances(old, vectors, hidden), atol=1e-3)


@pytest.mark.parametrize("architecture", ["skipgram", "cbow"])
def test_the_loss_does_not_jump_at_a_rebuild(architecture):
    model, preset = tree_model(architecture=architecture, epochs=3)
    model.learn(sessions(8000, seed=0))
    tree, rows = preset.objective, {item: row for row, item in enumerate(model.snapshot().ids)}
    tree._due = 10**9
    model.learn(sessions(4000, seed=1))
    held_out = np.array([[rows[item] for item in session] for session in sessions(1000, seed=1)])
    contexts = preset.inputs.matrix[held_out[:, 1:]]
    hidden = contexts.mean(axis=1) if architecture == "cbow" else contexts[:, 0]

    def loss(vectors):
        return -log_chances(tree.shape, vectors, hidden)[np.arange(len(hidden)), held_out[:, 0]].mean()

    before, old_vectors, old_lengths = loss(tree.matrix), tree.matrix, np.abs(signs_of(tree.shape)).sum(axis=1)
    tree._due = 0
    tree.recount(preset._shares(0), preset.inputs.matrix, preset.events)

    assert np.mean(np.abs(signs_of(tree.shape)).sum(axis=1) != old_lengths) > 0.3
    at_stake = loss(0 * tree.matrix) - before
    assert at_stake > 1
    assert loss(tree.matrix) - before < 0.05 * at_stake
    assert loss(old_vectors) - before > 0.9 * at_stake  # if the rows were left where they are


def test_a_new_item_is_trainable_at_once_and_takes_its_chance_from_one_other():
    model, preset = tree_model()
    model.learn(sessions(8000, seed=0))
    before = chances_in(preset)

    model.learn([["new"]])
    after = chances_in(preset)
    np.testing.assert_allclose(after.sum(axis=1), 1)
    assert np.count_nonzero(~np.isclose(after[:-1, :-1], before).all(axis=0)) == 1

    model.learn([["new", *session] for session in sessions(2000, seed=0) if session[0].startswith("7-")])
    assert model.stats().tree_rebuilds == 1
    assert all(item.startswith("7-") for item, _ in model.snapshot().similar("new"))


def test_evicted_items_leave_the_tree():
    model, preset = tree_model(max_items=200)
    for era in range(6):
        for part in np.array_split(sessions(1500, seed=era, groups=3), 10):
            model.learn([[f"{era}:{item}" for item in session] for session in part])
            chances = chances_in(preset)
            np.testing.assert_allclose(chances.sum(axis=1), 1)
            assert ((chances[0] > 0) == preset.vocabulary.served[: chances.shape[1]]).all()
    snapshot = model.snapshot()
    assert model.stats().evicted_items > 300
    assert len(snapshot.output_vectors) == len(snapshot) - 1


def test_rebuilds_follow_the_counts_and_are_exported():
    model, _ = tree_model()
    model.learn(sessions(2000, seed=0))
    counts = list(model.counts().values())
    assert model.stats().mean_code_length == pytest.approx(huffman_cost(counts) / sum(counts))

    for _ in range(20):
        model.learn([["0-0", "0-1"] * 2500])
    values = {sample.name: sample.value for metric in model_metrics(model.stats()) for sample in metric.samples}
    assert 3 < values["w2v_huffman_tree_rebuilds_total"] < 10
    assert values["w2v_mean_code_length"] < 3.5
