"""Against gensim's figures on the same vectors, with the evaluation files that gensim ships."""

from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath

from w2v_stream import evaluate_analogies, evaluate_similarities, read_vectors
from w2v_stream.errors import InputError

QUESTIONS, RATINGS = datapath("questions-words.txt"), [datapath("wordsim353.tsv"), datapath("simlex999.txt")]


@pytest.fixture(scope="module")
def keyed():
    """Noisy vectors that get some analogies right, with words that differ only in case."""
    random, vectors = np.random.default_rng(0), {}
    for line in Path(QUESTIONS).read_text().splitlines():
        if line.startswith(":"):
            step = random.normal(size=16)
        else:
            a, b = line.split()[:2]
            vectors.setdefault(b, vectors.setdefault(a, random.normal(size=16)) + step + random.normal(0, 0.6, 16))
    for word in list(vectors)[::3]:
        vectors[word.swapcase()] = vectors[word] + random.normal(0, 0.3, 16)
    for word in " ".join(Path(path).read_text() for path in RATINGS).split():
        vectors.setdefault(word, random.normal(size=16))
    words, keyed = random.permutation(list(vectors)).tolist(), KeyedVectors(16)
    keyed.add_vectors(words, np.float32([vectors[word] for word in words]))
    return keyed


@pytest.fixture(scope="module")
def vectors(keyed, tmp_path_factory):
    keyed.save_word2vec_format(path := tmp_path_factory.mktemp("words") / "v.bin", binary=True)
    return read_vectors(path)


@pytest.mark.parametrize(("among", "case_sensitive"), [(300_000, False), (2000, True)])
def test_figures_are_gensims(keyed, vectors, among, case_sensitive):
    ours = {"among": among, "case_sensitive": case_sensitive}
    theirs = {"restrict_vocab": among, "case_insensitive": not case_sensitive}
    accuracy, sections = keyed.evaluate_word_analogies(QUESTIONS, **theirs)
    result = evaluate_analogies(vectors, QUESTIONS, **ours)
    assert 0.1 < result.accuracy == accuracy < 0.9
    assert result.asked + result.skipped == 19_544
    assert result.sections == {
        s["section"]: (len(s["correct"]), len(s["correct"] + s["incorrect"])) for s in sections[:-1]
    }
    for path in RATINGS:
        pearson, spearman, unknown = keyed.evaluate_word_pairs(path, **theirs)
        rated = evaluate_similarities(vectors, path, **ours)
        assert (rated.pearson, rated.spearman) == pytest.approx((pearson[0], spearman[0]), abs=1e-4)
        assert 100 * rated.skipped / (rated.asked + rated.skipped) == pytest.approx(unknown)


@pytest.mark.parametrize(
    ("heading", "row", "mark"),
    [
        ("Word 1,Word 2,Human (mean)", '"{}","{}",{}', "."),
        ("word1\tword2\tPOS\tSimLex999\tconc(w1)", "{}\t{}\tN\t{}\t2.72", "."),
        ("\ufeffRatings;;\r\n;;", "{};{};{}", ","),
        ("", "{}  {} {}", "."),
    ],
)
def test_ratings_as_they_are_published(vectors, tmp_path, heading, row, mark):
    pairs = [line.split("\t") for line in Path(RATINGS[0]).read_text().splitlines()[2:]]
    lines = [heading, *(row.format(a, b, rating.replace(".", mark)) for a, b, rating in pairs)]
    (tmp_path / "pairs").write_bytes("\r\n".join(lines).encode())
    assert evaluate_similarities(vectors, tmp_path / "pairs") == evaluate_similarities(vectors, RATINGS[0])


@pytest.mark.parametrize(
    ("evaluate", "content", "message"),
    [
        (evaluate_analogies, ": s\nboy girl he she\nboy girl he\n", "line 3: expected four words"),
        (evaluate_analogies, "boy girl he zzz\n", "none of its 1 questions"),
        (evaluate_similarities, "boy girl 1\nhe she high\n", "line 2: expected two words and a rating"),
        (evaluate_similarities, "a,b,rating\nboy,girl,n/a\nhe,she,2\n", "line 2: expected two words"),
        (evaluate_similarities, "boy girl 1\nhe zzz 2\n", "knows 1 of its 2 pairs"),
    ],
)
def test_bad_files_are_refused(vectors, tmp_path, evaluate, content, message):
    (tmp_path / "bad").write_text(content)
    with pytest.raises(InputError, match=message):
        evaluate(vectors, tmp_path / "bad")
