"""Word vectors against people's judgements: analogy questions, and ratings of how alike two words are."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from w2v_stream.errors import InputError
from w2v_stream.evaluation.questions import analogies_in, rated_pairs_in
from w2v_stream.evaluation.settings import AMONG, Questions
from w2v_stream.evaluation.vectors import unit_rows
from w2v_stream.native.arrays import Floats, Longs
from w2v_stream.native.jit import kernel
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.storage.exchange.vectors import Vectors

_CELLS = 1 << 20  # cosines held at a time


@dataclass(frozen=True)
class Analogies:
    accuracy: float
    correct: int
    asked: int
    skipped: int  # questions with an unknown word
    sections: dict[str, tuple[int, int]]  # name: correct, asked


@dataclass(frozen=True)
class Similarities:
    spearman: float
    pearson: float
    asked: int
    skipped: int  # pairs with an unknown word


@dataclass(frozen=True)
class Answers:
    """By the names of the files."""

    analogies: dict[str, Analogies]
    similarities: dict[str, Similarities]


def answer(vectors: Vectors, questions: Questions) -> Answers:
    how = questions.model_dump(include={"among", "case_sensitive"})
    return Answers(
        {str(path): evaluate_analogies(vectors, path, **how) for path in questions.analogies},
        {str(path): evaluate_similarities(vectors, path, **how) for path in questions.similarities},
    )


def evaluate_analogies(
    model: Snapshot | Vectors, path: str | PathLike[str], *, among: int = AMONG, case_sensitive: bool = False
) -> Analogies:
    """Answer lines such as "man king woman queen" from the `among` most frequent words. ": name" starts a section."""
    words, questions = _Words(model, among, case_sensitive), list(analogies_in(Path(path)))
    names = [section for section, _ in questions]
    rows = np.array([list(map(words.row, question)) for _, question in questions], np.int64).reshape(-1, 4)
    known = (rows >= 0).all(axis=1)
    if not known.any():
        raise InputError(f"{path}: none of its {len(rows):,} questions has four words that the model knows")
    right = _best_words(words, rows[known]) == rows[known, 3]
    sections = dict.fromkeys(names, (0, 0))
    for at, is_right in zip(np.flatnonzero(known).tolist(), right.tolist(), strict=True):
        correct, asked = sections[names[at]]
        sections[names[at]] = correct + is_right, asked + 1
    return Analogies(float(right.mean()), int(right.sum()), len(right), len(rows) - len(right), sections)


def evaluate_similarities(
    model: Snapshot | Vectors, path: str | PathLike[str], *, among: int = AMONG, case_sensitive: bool = False
) -> Similarities:
    """Correlate cosines with the ratings in lines such as "tiger cat 7.35", for the `among` most frequent words."""
    words, pairs = _Words(model, among, case_sensitive), list(rated_pairs_in(Path(path)))
    rows = np.array([(words.row(a), words.row(b)) for a, b, _ in pairs], np.int64).reshape(-1, 2)
    known = (rows >= 0).all(axis=1)
    ratings = np.array([rating for *_, rating in pairs])[known]
    cosines = (words.units(rows[known, 0]) * words.units(rows[known, 1])).sum(axis=1)
    if len(set(ratings)) < 2 or len(set(cosines)) < 2:
        raise InputError(f"{path}: the model knows {len(ratings):,} of its {len(rows):,} pairs, too few that differ")
    spearman, pearson = np.corrcoef(_ranks(ratings), _ranks(cosines))[0, 1], np.corrcoef(ratings, cosines)[0, 1]
    return Similarities(float(spearman), float(pearson), len(ratings), len(rows) - len(ratings))


class _Words:
    """The most frequent words. Of those that differ only in case, the most frequent stands for all."""

    def __init__(self, model: Snapshot | Vectors, among: int, case_sensitive: bool) -> None:
        if among < 1:
            raise InputError(f"among must be from 1 up, not {among}")
        vectors = Vectors.of(model) if isinstance(model, Snapshot) else model
        self._fold = str if case_sensitive else str.upper
        self._matrix, self._rows = vectors.matrix, dict[str, int]()
        folded = map(self._fold, vectors.ids[:among].to_pylist())
        self.stand_ins = np.array([self._rows.setdefault(word, row) for row, word in enumerate(folded)], np.int64)

    def row(self, word: str) -> int:
        return self._rows.get(self._fold(word), -1)

    def units(self, rows: Longs) -> Floats:
        return unit_rows(self._matrix[rows])


def _best_words(words: _Words, questions: Longs) -> Longs:
    """Questions share their words, so each word meets the vocabulary once, and a question only adds up cosines."""
    asked, places = np.unique(questions[:, :3], return_inverse=True)
    units, step, size = words.units(asked), max(64, _CELLS // len(asked)), len(words.stand_ins)
    answers, scores = np.full(len(questions), -1), np.full(len(questions), -np.inf, np.float32)
    for start in range(0, size, step):
        rows = np.arange(start, min(start + step, size))
        _improve(answers, scores, units @ words.units(rows).T, words.stand_ins[rows], asked, places)
    return answers


@kernel
def _improve(answers: Longs, scores: Floats, cosines: Floats, words: Longs, asked: Longs, places: Longs) -> None:
    """Take any of `words` that answers a question better than the best so far, and is not one of its own."""
    for question, (a, b, c) in enumerate(places):
        to_a, to_b, to_c, score, better = cosines[a], cosines[b], cosines[c], scores[question], False
        for at in range(len(words)):  # seldom true, and this loop runs on whole registers
            better |= to_b[at] - to_a[at] + to_c[at] > score
        for at in range(len(words) if better else 0):
            total = to_b[at] - to_a[at] + to_c[at]
            if total > scores[question] and words[at] not in (asked[a], asked[b], asked[c]):
                answers[question], scores[question] = words[at], total


def _ranks(values: NDArray[np.floating]) -> NDArray[np.float64]:
    """Equal values share the mean of their ranks."""
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
