from itertools import combinations

import pytest

from w2v_stream import Item2Vec


@pytest.fixture
def edges(tmp_path):
    """Two cliques, and a light edge between them."""
    lines = [f"{side}{a} {side}{b} 1\n" for side in "xy" for a, b in combinations(range(6), 2)]
    (tmp_path / "edges.txt").write_text("".join(lines) + "x0 y0 0.1\n")
    return tmp_path / "edges.txt"


def test_a_graph_is_learnt(run, edges, tmp_path):
    said = run("train", "--edges", edges, "--out", tmp_path / "model", "--walks", 100, "--q", 0.5)
    assert "96,000 steps of walks on 12 nodes and 31 weighted, undirected edges" in said
    found = run("similar", tmp_path / "model", "x1", "-k", 5, "--json")["items"]
    assert {item["id"] for item in found} == {"x0", "x2", "x3", "x4", "x5"}


@pytest.mark.parametrize("preset", ["word2vec", "recommender"])
def test_every_node_gets_a_vector_even_a_dead_end_that_is_seen_once(run, edges, tmp_path, preset):
    flags = ["--directed", "--walks", 1, "--weight", "", "--preset", preset]
    run("train", "--edges", edges, "--out", tmp_path / "model", *flags)
    model = Item2Vec.load(tmp_path / "model")
    assert (len(model.snapshot().ids), model.settings.preset) == (12, preset)


def test_vectors_to_start_from_set_the_width(run, edges, tmp_path):
    (tmp_path / "start.vec").write_text("1 100\nother" + " 0.5" * 100)
    run("train", "--edges", edges, "--start-from", tmp_path / "start.vec", "--out", tmp_path / "model")
    assert Item2Vec.load(tmp_path / "model").snapshot().vectors.shape == (13, 100)


def test_mistakes_get_one_line(refusal, edges, tmp_path):
    out = ["--out", tmp_path / "model"]
    assert "--walk-length needs a graph" in refusal("train", edges, "--walk-length", 5, *out)
    assert "does not go together" in refusal("train", edges, "--edges", edges, *out)
    assert "--p" in refusal("train", "--edges", edges, "--p", 0, *out)
    edges.write_text("a b\nb\nc d\n")
    assert f"{edges}: line 2: the edge has no target" in refusal("train", "--edges", edges, *out)
    assert not (tmp_path / "model").exists()
