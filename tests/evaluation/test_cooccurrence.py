import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from w2v_stream.evaluation import text
from w2v_stream.evaluation.baselines.refits import WINDOW, SessionCounts
from w2v_stream.evaluation.cooccurrence import glove, matrix
from w2v_stream.evaluation.cooccurrence.matrix import Cooccurrences
from w2v_stream.evaluation.cooccurrence.svd import ppmi, svd_vectors
from w2v_stream.events.batch import Sentences
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.native.arrow import offsets_of, strings
from w2v_stream.native.lanes import as_rows, padded_copy
from w2v_stream.storage.exchange.vectors import Vectors


def plain_counts(sentences, size, window):
    counts = np.zeros((size, size))
    for sentence in sentences:
        for at, token in enumerate(sentence):
            for distance, other in enumerate(sentence[:at][::-1][:window], 1):
                counts[token, other] += 1 / distance
    return counts + counts.T


def grouped_counts():
    """Six groups of ten tokens, and one token that met none."""
    random = np.random.default_rng(0)
    sentences = random.integers(10, size=(900, 6)) + 10 * random.integers(6, size=(900, 1))
    return csr_array(plain_counts(sentences.tolist(), 61, 3).astype(np.float32))


@settings(max_examples=30)
@given(st.lists(st.lists(st.integers(0, 7), max_size=9), min_size=1, max_size=8), st.integers(1, 4))
def test_text_is_counted_as_by_hand_and_unknown_words_leave_no_gap(sentences, window):
    batches = [
        Sentences(strings([str(word) for sentence in part for word in sentence]), offsets_of(part))
        for part in (sentences[:2], sentences[2:4], sentences[4:])
    ]
    words = Vectors(strings(list("012345")), np.zeros((6, 1), np.float32), np.ones(6, np.int64))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrix, "_PAIRS_AT_ONCE", 12)
        patch.setattr(text, "_WORDS_AT_ONCE", 10)
        counts = text.cooccurrences_of(batches, words, ModelSettings(window=window))
    known = [[word for word in sentence if word < 6] for sentence in sentences]
    assert counts.toarray() == pytest.approx(plain_counts(known, 6, window), rel=1e-5)


def test_interleaved_sessions_are_counted_across_refits(log_of):
    keys, items = np.random.default_rng(0).integers(20, size=(2, 400))
    log = log_of({"session_id": keys, "item_id": items})
    counts = SessionCounts(log)
    for end in (150, 150, 300):
        sessions = [log.items[:end][keys[:end] == key].tolist() for key in range(20)]
        assert counts.up_to(end).toarray() == pytest.approx(plain_counts(sessions, 20, WINDOW), rel=1e-5)


def test_a_full_matrix_forgets_its_lightest_cells():
    counts = Cooccurrences(1, most_pairs=10)
    for part in np.random.default_rng(0).integers(2, 200, size=(5, 100)):
        tokens = np.r_[part, [0, 1] * 5].astype(np.int32)
        counts.add(tokens, np.arange(110), np.arange(110))
        assert counts.matrix().nnz <= 20
    assert counts.matrix()[0, 1] == 45
    assert counts.dropped > 400


def test_ppmi_and_its_svd_agree_with_numpy():
    counts = grouped_counts()
    dense = counts.toarray()[:60, :60].astype(float)
    totals = dense.sum(axis=1)
    expected = np.log(np.maximum(dense / totals[:, None] / (totals**0.75 / (totals**0.75).sum()), 1))
    assert ppmi(counts).toarray()[:60, :60] == pytest.approx(expected, abs=1e-5)

    left, values, _ = np.linalg.svd(expected)
    vectors = svd_vectors(ppmi(counts), 6, passes=6, seed=0)
    assert vectors[:60] @ vectors[:60].T == pytest.approx(left[:, :6] * values[:6] @ left[:, :6].T, abs=1e-3)
    assert not vectors[60].any()


@pytest.mark.parametrize("dense", [np.zeros((1, 1)), np.zeros((3, 3)), 1 - np.eye(2)])
def test_fewer_tokens_than_dimensions_give_finite_vectors(dense):
    counts = csr_array(dense.astype(np.float32))
    for vectors in (svd_vectors(ppmi(counts), 6, 2, 0), glove.Glove(6, 0).fit(counts, 2)):
        assert vectors.shape == (len(dense), 6)
        assert np.isfinite(vectors).all()


def test_gloves_steps_agree_with_numpy():
    counts, random = grouped_counts(), np.random.default_rng(0)
    cells = glove.shuffled_cells(counts.indptr, counts.indices, np.log(counts.data), counts.data / 100, 0)
    rows, columns = cells["word"] // 2, cells["context"] // 2
    assert csr_array((np.exp(cells["log_count"]), (rows, columns)), counts.shape).toarray() == pytest.approx(
        counts.toarray(), rel=1e-5
    )
    assert abs(np.corrcoef(rows, np.arange(len(rows)))[0, 1]) < 0.2

    plain = np.c_[random.normal(0, 0.3, (122, 6)), np.zeros(122)]  # the last column is the bias
    vectors, biases, sums = padded_copy(plain[:, :6].astype(np.float32)), np.zeros((122, 2), np.float32), plain * 0 + 1
    glove.descend(cells, as_rows(vectors), as_rows(np.zeros_like(vectors)), biases, np.float32(0.2))
    for word, context, log_count, weight in cells.tolist():
        error = weight * (plain[word, :6] @ plain[context, :6] + plain[word, 6] + plain[context, 6] - log_count)
        gradients = error * np.c_[plain[[context, word], :6], [1, 1]]
        sums[[word, context]] += gradients**2
        plain[[word, context]] -= 0.2 * gradients / np.sqrt(sums[[word, context]])
    assert np.c_[vectors[:, :6], biases[:, 0]] == pytest.approx(plain, abs=1e-4)


def test_glove_takes_in_new_tokens_and_finds_the_groups():
    counts, model = grouped_counts(), glove.Glove(16, 0)
    model.fit(counts[:30, :30], 5)
    vectors = model.fit(counts, 15)
    units = vectors[:60] / np.linalg.norm(vectors[:60], axis=1, keepdims=True)
    assert (np.argsort(-units @ units.T)[:, :5] // 10 == np.arange(60)[:, None] // 10).mean() > 0.95
    assert not vectors[60].any()
