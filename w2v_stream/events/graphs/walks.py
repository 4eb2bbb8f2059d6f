"""A graph as the random walks that the model learns in its place."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from w2v_stream.events.batch import Sentences
from w2v_stream.events.graphs.edges import Edges, read_edges
from w2v_stream.events.graphs.settings import GraphSettings
from w2v_stream.events.graphs.steps import NOWHERE, Graph, bounds_of, walks_from
from w2v_stream.events.mapping import Mapping
from w2v_stream.native.arrow import to_arrow
from w2v_stream.validation import validated

_STEPS = 1 << 18  # in a batch


class Walks:
    """DeepWalk's or node2vec's walks, for `Item2Vec.learn`. The graph is held, and the walks are made in batches.

    `edges` is a file, a table, or (source, target) or (source, target, weight) tuples. The keywords are the fields of
    `GraphSettings`, and `encoding` and `placeholders` as for events.

    >>> walks = Walks([("a", "b"), ("b", "c")], q=0.5)
    >>> walks.nodes, walks.edges
    (3, 2)
    """

    def __init__(self, edges: Any, *, seed: int = 0, **settings: Any) -> None:
        reading: dict[str, Any] = {
            name: settings.pop(name) for name in ("encoding", "placeholders") if name in settings
        }
        self.settings, self._seed = validated(GraphSettings, settings), seed
        listed = read_edges(edges, self.settings, validated(Mapping, reading))
        self._ids, self.is_weighted = listed.ids, listed.weights is not None
        self._graph, self.edges = _graph_of(listed, self.settings.directed)
        self.nodes = len(listed.ids)

    def model_settings(self, **chosen: Any) -> dict[str, Any]:
        """Keywords for `Item2Vec` that suit a graph, under those that are chosen."""
        suited: dict[str, Any] = {"max_items": max(2 * self.nodes, 2_000_000)}  # no node is evicted
        if chosen.get("preset") != "recommender":
            suited |= {"preset": "word2vec", "dim": 64, "window": 10, "epochs": 1, "min_count": 1}
        return suited | chosen

    def __iter__(self) -> Iterator[Sentences]:
        """Each round starts a walk at every node, in a new order."""
        settings, random = self.settings, np.random.default_rng(self._seed)
        together = _STEPS // settings.walk_length
        rounds = max(1, together // self.nodes)  # of a small graph, several make a batch
        for done in range(0, settings.walks, rounds):
            starts = np.tile(np.arange(self.nodes, dtype=np.int32), (min(rounds, settings.walks - done), 1))
            starts = random.permuted(starts, axis=1).ravel()
            for at in range(0, len(starts), together):
                seed = int(random.integers(2**63))
                steps = walks_from(
                    self._graph, starts[at : at + together], settings.walk_length, settings.p, settings.q, seed
                )
                is_taken = steps.T != NOWHERE
                offsets = np.concatenate([[0], is_taken.sum(axis=1).cumsum()])
                yield Sentences(self._ids.take(to_arrow(steps.T[is_taken])), offsets)


def _graph_of(edges: Edges, is_directed: bool) -> tuple[Graph, int]:
    """With the number of distinct edges. An edge that is listed again counts once, but its weights add up."""
    from scipy.sparse import csr_array, triu

    ends, size = (edges.sources, edges.targets), len(edges.ids)
    weights = np.ones(len(edges.sources), bool) if edges.weights is None else edges.weights
    matrix = csr_array((weights, ends if is_directed else (np.minimum(*ends), np.maximum(*ends))), (size, size))
    matrix.eliminate_zeros()
    count = matrix.nnz
    if not is_directed:
        matrix = matrix + triu(matrix, 1).T
    matrix.sort_indices()
    offsets = matrix.indptr.astype(np.int64)
    return Graph(offsets, matrix.indices.astype(np.int32), bounds_of(offsets, matrix.data.astype(np.float64))), count
