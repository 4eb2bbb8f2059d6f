from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from w2v_stream import Item2Vec, Walks


def listed(walks):
    return [walk.tolist() for b in walks for walk in np.split(np.array(b.items.to_pylist()), b.offsets[1:-1])]


def random_weights(weighted, directed):
    """Eight nodes with self-loops, a hub, a leaf and, if directed, a dead end."""
    random = np.random.default_rng(3)
    weights = (random.random((8, 8)) < 0.45) * 1.0
    weights[0], weights[:, 0], weights[7], weights[1:, 7] = 1, 1, 0, 0
    weights *= random.uniform(0.1, 5, (8, 8)) if weighted else 1
    return weights if directed else np.triu(weights) + np.triu(weights, 1).T


def assert_drawn_by(counts, weights):
    """Along the last axis. A chance of 0 must never come up."""
    chances = weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300)
    low, high = binom.interval(1 - 1e-7, counts.sum(-1, keepdims=True), chances)
    assert ((low <= counts) & (counts <= high)).all()


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (4, 0.25), (2, 1), (1e-9, 1), (1e9, 1e9), (1, 1e-9), (50, 30)])
def test_steps_have_the_exact_transition_probabilities(p, q, weighted, directed):
    weights = random_weights(weighted, directed)
    edges = [(a, b, weights[a, b])[: 2 + weighted] for a, b in np.argwhere(weights if directed else np.triu(weights))]
    firsts, triples = np.zeros((8, 8), int), np.zeros((8, 8, 8), int)
    for batch in Walks(edges, p=p, q=q, directed=directed, walks=10_000, walk_length=5):
        nodes, lengths = batch.items.cast("int64").to_numpy(), np.diff(batch.offsets)
        walk, starts = np.repeat(np.arange(len(lengths)), lengths), batch.offsets[:-1][lengths > 1]
        at = np.flatnonzero(walk[2:] == walk[:-2])
        np.add.at(firsts, (nodes[starts], nodes[starts + 1]), 1)
        np.add.at(triples, (nodes[at], nodes[at + 1], nodes[at + 2]), 1)
    bias = np.where(np.eye(8), 1 / p, np.where(weights > 0, 1, 1 / q))  # by the node before and the next
    assert triples.sum() > 100_000
    assert_drawn_by(firsts, weights)
    assert_drawn_by(triples, bias[:, None, :] * weights[None, :, :])


@settings(max_examples=40)
@given(
    st.lists(st.tuples(*[st.sampled_from("abcdef")] * 2, st.sampled_from([0, 1e-150, 1, 3, 1e150])), max_size=15),
    st.booleans(),
    *[st.sampled_from([1e-9, 1, 1e9])] * 2,
)
def test_walks_start_everywhere_follow_edges_and_stop_only_at_dead_ends(edges, directed, p, q):
    edges = [("a", "b", 1), *edges]
    links = {(a, b) for a, b, weight in edges if weight}
    links |= set() if directed else {(b, a) for a, b in links}
    walks = listed(Walks(edges, directed=directed, p=p, q=q, walks=3, walk_length=6))
    assert Counter(walk[0] for walk in walks) == {node: 3 for edge in edges for node in edge[:2]}
    for walk in walks:
        assert {(walk[at - 1], walk[at]) for at in range(1, len(walk))} <= links
        assert len(walk) == 6 or walk[-1] not in {a for a, _ in links}


def test_a_repeated_edge_counts_once_but_its_weights_add_up():
    plain = [("a", "b"), ("a", "c")]
    assert listed(Walks([*plain, ("b", "a"), ("a", "b")])) == listed(Walks([*plain, ("b", "a")]))
    assert Walks([*plain, ("b", "a")]).edges == 2
    assert Walks([*plain, ("b", "a")], directed=True).edges == 3
    assert listed(Walks([("a", "b", 1), ("a", "c", 1), ("a", "b", 2)])) == listed(Walks([("a", "b", 3), ("a", "c", 1)]))


def test_the_seed_decides_the_walks():
    edges = [(n, (n * n + 1) % 20) for n in range(20)]
    assert listed(Walks(edges, seed=1)) == listed(Walks(edges, seed=1)) != listed(Walks(edges, seed=2))


def test_a_large_hub_is_walked_in_small_batches_even_where_nearly_every_try_is_rejected():
    """A pass over the hub's edges at each step would take a hundred billion reads."""
    sizes = list(map(len, Walks([("hub", n) for n in range(100_000)], p=1e9, q=1e9, walks=1, walk_length=20)))
    assert sum(sizes) == 100_001 * 20
    assert max(sizes) < 300_000


@pytest.mark.parametrize(("p", "q"), [(1, 1), (2, 0.5)])
def test_neighbours_recover_a_planted_partition(p, q):
    group = np.arange(400) // 50
    chances = np.where(group[:, None] == group, 0.2, 0.008)
    walks = Walks(np.argwhere(np.triu(np.random.default_rng(0).random((400, 400)) < chances, 1)), p=p, q=q)
    snapshot = Item2Vec(**walks.model_settings()).learn(walks).snapshot()
    nearest = np.array([[int(other) for other, _ in snapshot.similar(str(node), k=10)] for node in range(400)])
    shares = (group[nearest] == group[:, None]).mean(axis=1)
    assert shares.mean() > 0.85  # a node's own edges give 0.78
    assert (shares > 0.5).mean() > 0.95
