import re
from itertools import permutations, product

import numpy as np
import pytest

METHODS = ["skip-gram", "CBOW", "PPMI with SVD", "GloVe"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Word r1c2 stands between a word of row 1 and one of column 2, so r1c1 : r1c2 :: r2c1 : r2c2."""
    folder, draws = tmp_path_factory.mktemp("text"), np.random.default_rng(0).integers(6, size=(8000, 4))
    (folder / "corpus.txt").write_text("".join(f"r{r}_{a} r{r}c{c} c{c}_{b}\n" for r, c, a, b in draws))
    pairs = list(product(permutations(range(6), 2), repeat=2))
    (folder / "questions").write_text("".join(f"r{a}c{x} r{a}c{y} r{b}c{x} r{b}c{y}\n" for (a, b), (x, y) in pairs))
    (folder / "ratings").write_text("r1c1 r1c2 5\nr1c1 r2c2 0\nr1c1 unknown 0\n")
    return folder / "corpus.txt", "--analogies", folder / "questions", "--similarities", folder / "ratings"


def test_all_four_methods_answer_the_same_planted_questions(run, files):
    results = run("evaluate", *files, "--sample", 0, "--json")
    assert list(results) == METHODS
    for name, result in results.items():
        (analogies,), (similarities,) = result["analogies"], result["similarities"]
        assert (analogies["asked"], similarities["skipped"]) == (900, 1)
        assert analogies["accuracy"] > 0.8, name


def test_the_table_has_a_column_for_each_method(run, files):
    head, *rows = (re.split(r"  +", line) for line in run("evaluate", *files, "--epochs", 1).splitlines())
    assert head == ["", *METHODS, "asked", "skipped"]
    assert [row[0] for row in rows] == ["questions, accuracy", "ratings, Spearman", "CPU-seconds"]
    assert rows[0][-2:] == ["900", "0"]


def test_mistakes_get_one_line(refusal, files, tmp_path):
    (tmp_path / "story.txt").write_text("once upon a time\nthere was\n")
    assert "is text: name the questions" in refusal("evaluate", tmp_path / "story.txt")
    assert "name a file with --analogies" in refusal("evaluate", files[0], "--among", 5)
    assert "not for text" in refusal("evaluate", *files, "--tune")
    assert "word2vec preset" in refusal("evaluate", *files, "--preset", "recommender")
    assert "line 1: expected four words" in refusal("evaluate", files[0], "--analogies", files[-1])
    assert "none of its 900 questions" in refusal("evaluate", *files, "--min-count", 10**6)
