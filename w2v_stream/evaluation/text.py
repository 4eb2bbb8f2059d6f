"""Skip-gram, CBOW, PPMI with SVD and GloVe on one text, with the same words, width, window and subsampling."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from w2v_stream.errors import InputError
from w2v_stream.evaluation.cooccurrence.glove import Glove
from w2v_stream.evaluation.cooccurrence.matrix import MOST_PAIRS, Cooccurrences
from w2v_stream.evaluation.cooccurrence.svd import ppmi, svd_vectors
from w2v_stream.evaluation.questions import analogies_in, rated_pairs_in
from w2v_stream.evaluation.settings import Questions
from w2v_stream.evaluation.words import Answers, answer
from w2v_stream.events.batch import Sentences
from w2v_stream.item2vec import Item2Vec
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.word2vec.windows import chances_to_keep
from w2v_stream.native.arrays import Floats
from w2v_stream.native.arrow import to_numpy
from w2v_stream.storage.exchange.vectors import Vectors

log = logging.getLogger(__name__)

SVD_PASSES, GLOVE_PASSES = 6, 8  # more made GloVe worse on 14 million words
_WORDS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Result:
    answers: Answers
    cpu_seconds: float  # from the text to the vectors


def compare(
    text: Iterable[Sentences], model: ModelSettings, questions: Questions, on_start: Callable[[str], object] = str
) -> dict[str, Result]:
    """The text is read three times. `on_start` is told the name of each method."""
    for path in questions.analogies:  # a bad file fails now, not after the work
        list(analogies_in(path))
    for path in questions.similarities:
        list(rated_pairs_in(path))
    chosen, results = {"preset": "word2vec"} | model.model_dump(exclude_unset=True), {}
    if chosen["preset"] != "word2vec":
        raise InputError("text is compared with the word2vec preset: leave out the settings of the recommender")

    def judge(name: str, vectors: Vectors, start: float) -> None:
        seconds = time.process_time() - start
        results[name] = Result(answer(vectors, questions), seconds)

    for name, architecture in (("skip-gram", "skipgram"), ("CBOW", "cbow")):
        on_start(name)
        start, learner = time.process_time(), Item2Vec(**chosen | {"architecture": architecture})
        judge(name, words := Vectors.of(learner.learn(text).snapshot()), start)

    on_start("co-occurrences")
    start, model = time.process_time(), learner.settings
    counts, counting = cooccurrences_of(text, words, model), time.process_time() - start
    factorisations: dict[str, Callable[[], Floats]] = {
        "PPMI with SVD": lambda: svd_vectors(ppmi(counts), model.dim, SVD_PASSES, model.seed),
        "GloVe": lambda: Glove(model.dim, model.seed).fit(counts, GLOVE_PASSES),
    }
    for name, factorise in factorisations.items():
        on_start(name)
        start = time.process_time() - counting  # alone, each would have had to count
        judge(name, Vectors(words.ids, factorise()), start)
    return results


def cooccurrences_of(text: Iterable[Sentences], words: Vectors, model: ModelSettings) -> csr_array:
    """A row for each of `words`. As in word2vec, other words and those that subsampling drops leave no gap."""
    assert words.counts is not None
    chances = np.append(chances_to_keep(words.counts / words.counts.sum(), model.sample), 0)  # the last is for row -1
    counts, random = Cooccurrences(model.window), np.random.default_rng(model.seed)
    for batches in _gathered(text):
        found = pc.index_in(pa.chunked_array([batch.items for batch in batches]), words.ids)
        tokens = to_numpy(found.combine_chunks(), -1)
        lengths = np.concatenate([np.diff(batch.offsets) for batch in batches])
        kept = np.flatnonzero(random.random(len(tokens)) < chances[tokens])
        firsts = np.searchsorted(kept, np.cumsum(lengths) - lengths).repeat(lengths)[kept]
        places = np.arange(len(kept))
        counts.add(tokens[kept], places, places - firsts)
    if counts.dropped:
        log.warning("SVD and GloVe get only the %s heaviest pairs of words", f"{MOST_PAIRS:,}")
    matrix = counts.matrix()
    matrix.resize(len(words), len(words))
    return matrix


def _gathered(text: Iterable[Sentences]) -> Iterator[list[Sentences]]:
    """Looking up words and adding to the matrix have costs that do not shrink with the batch."""
    batches: list[Sentences] = []
    for batch in text:
        if sum(map(len, batches)) >= _WORDS_AT_ONCE:
            yield batches
            batches = []
        batches.append(batch)
    yield batches
