"""Text in, analogies, and vectors out and in again."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath

from w2v_stream import Item2Vec, TextFiles, read_vectors
from w2v_stream.errors import InputError, UnknownItemError

WORDS = ["king", "queen", "man", "woman", "boy", "girl", "tiger", "cat", "null", "-1", "[1]", *map(str, range(30))]


@pytest.fixture(scope="module")
def sentences():
    random = np.random.default_rng(0)
    return [random.choice(WORDS, random.integers(1, 12)).tolist() for _ in range(1000)]


@pytest.fixture(scope="module")
def model(sentences):
    return Item2Vec(preset="word2vec").learn(sentences)


@pytest.fixture(autouse=True)
def workplace(sentences, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corpus.txt").write_text("\n".join(map(" ".join, sentences)))
    model.save("model")


def test_a_file_is_learnt_like_its_sentences(run, model, sentences):
    report = run("train", "corpus.txt", "--out", "again", "--preset", "word2vec", "--json")
    assert (report["events"], report["items"]) == (sum(map(len, sentences)), len(WORDS))
    np.testing.assert_array_equal(Item2Vec.load("again").snapshot().vectors, model.snapshot().vectors)


def test_epochs_run_over_all_blocks_of_a_file(run, monkeypatch):
    monkeypatch.setattr("w2v_stream.events.corpus.BLOCK", 1000)
    run("train", "corpus.txt", "--out", "again", "--preset", "word2vec", "--epochs", 3)
    trained = Item2Vec.load("again").snapshot().vectors
    for epochs in (1, 3):
        whole = Item2Vec(preset="word2vec", epochs=epochs).learn(TextFiles("corpus.txt"))
        assert np.array_equal(whole.snapshot().vectors, trained) == (epochs == 3)


def test_text_in_doubt_needs_the_flag(run, refusal):
    shutil.copy("corpus.txt", "text8")
    Path("log.txt").write_text("session\titem\n1\ta\n1\tb\n")
    assert run("inspect", "corpus.txt", "--json") == run("inspect", "text8", "--text", "--json")
    assert run("inspect", "corpus.txt", "--json")["sessions"] == 1000
    assert run("inspect", "log.txt", "--json")["mapping"] == {"item": "item", "session": "session"}
    assert "--text" in refusal("train", "text8", "--out", "new")
    assert "--text" in refusal("train", "corpus.txt", "log.txt", "--out", "new")
    assert "--start-from" in refusal("train", "--out", "new")


@pytest.mark.parametrize(
    ("positive", "negative"),
    [(["king"], []), (["king", "woman"], ["man"]), (["cat", "cat", "7"], ["null", "[1]"]), ([], ["[1]"])],
)
def test_analogies_are_gensims(run, model, positive, negative):
    run("export", "model")
    theirs, ours = KeyedVectors.load_word2vec_format("vectors.txt"), model.snapshot()
    expected = dict(theirs.most_similar(positive, negative, topn=100))
    assert dict(ours.similar(positive, 100, negative=negative)) == pytest.approx(expected, abs=1e-4)
    listed = run("similar", "model", *positive, *["--negative", *negative] * bool(negative), "-k", 100, "--json")
    assert {item["id"]: item["score"] for item in listed["items"]} == pytest.approx(expected, abs=1e-4)
    cosine = run("similarity", "model", "king", "cat", "--json")["similarity"]
    assert cosine == ours.similarity("king", "cat") == pytest.approx(theirs.similarity("king", "cat"))


def test_questions_without_an_answer_are_refused(model):
    with pytest.raises(InputError, match="cancel out"):
        model.snapshot().similar("king", negative="king")
    with pytest.raises(UnknownItemError, match="emperor"):
        model.snapshot().similar("king", negative="emperor")


def test_exports_are_in_order_of_frequency(run, refusal, model):
    counts, snapshot = model.counts(), model.snapshot()
    for flags, matrix in (([], snapshot.vectors), (["--output-vectors"], snapshot.output_vectors)):
        run("export", "model", "--out", "v.bin", *flags)
        ids = (vectors := read_vectors("v.bin")).ids.to_pylist()
        assert [counts[id_] for id_ in ids] == sorted(counts.values(), reverse=True)
        np.testing.assert_array_equal(vectors.matrix, matrix[list(map(snapshot.ids.index, ids))])
    assert run("export", "model", "--format", "projector", "--json")["files"] == ["vectors.tsv", "vectors.metadata.tsv"]
    assert "exists" in refusal("export", "model", "--format", "projector")
    with pytest.raises(InputError, match="nodes"):
        Item2Vec(objective="hierarchical").export("v.bin", output_vectors=True)


@pytest.mark.parametrize("name", ["v.txt.gz", "v.bin", "v.parquet"])
def test_a_model_starts_from_exported_vectors(run, refusal, model, name):
    model.export(name)
    run("train", "--start-from", name, "--preset", "word2vec", "--out", "started")
    started, before = Item2Vec.load("started"), model.snapshot()
    assert started.counts() == (model.counts() if "parquet" in name else {})
    after = started.snapshot()
    assert all((after.vector(word) == before.vector(word)).all() for word in WORDS)
    assert started.export("again.bin")[0].read_bytes() == model.export("first.bin")[0].read_bytes()
    assert "emperor" in started.learn([["emperor", "king"]] * 5).snapshot()
    assert "dim is 8" in refusal("train", "--start-from", name, "--dim", 8, "--out", "other")


def test_the_manuals_examples_run(run):
    for name in ("questions-words.txt", "wordsim353.tsv"):
        shutil.copy(datapath(name), name)
    page, names = (Path(__file__).parents[2] / "docs/gensim.md").read_text(), {}
    printed = []
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            printed += [run(*shlex.split(line)[1:]) for line in code.splitlines()]
    (scores,) = (result for result in printed if isinstance(result, dict))
    assert scores["analogies"][0]["asked"] > 0
    assert any("Spearman" in result for result in printed)
    assert sorted(Item2Vec.load("state").snapshot().ids) == sorted(names["words"].ids) == sorted(WORDS)
