"""Skip-gram, CBOW, PPMI with SVD and GloVe on a click log and on a text: quality, and CPU-seconds on one thread.

    python benchmarks/relatives.py                # a simulated log, and a generated corpus with its questions
    python benchmarks/relatives.py --clicks clicks.csv --text corpus.txt --analogies questions-words.txt

On clicks, each is fitted once to the first 90% of the events, and asked for next new items in the rest by the cosine
to the session's vector. On text, this is what `w2v-stream evaluate` prints. The generated corpus has each asked word
about 20 times, which is too few for GloVe: judge that on a real text.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin, which would count as CPU time

import argparse
import tempfile
import time
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from word2vec import generate

from w2v_stream import Item2Vec, TextFiles
from w2v_stream.cli.compare import print_comparison
from w2v_stream.cli.output import print_table
from w2v_stream.evaluation import text
from w2v_stream.evaluation.baselines import refits
from w2v_stream.evaluation.cooccurrence.glove import Glove
from w2v_stream.evaluation.cooccurrence.svd import ppmi, svd_vectors
from w2v_stream.evaluation.log import Log
from w2v_stream.evaluation.metrics import case_scores
from w2v_stream.evaluation.plan import LONGEST_SESSION
from w2v_stream.evaluation.settings import Questions
from w2v_stream.evaluation.vectors import NearestItems
from w2v_stream.events.files import EventFiles
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.simulator import Marketplace
from w2v_stream.events.tables import batches_of
from w2v_stream.learning.settings import ModelSettings

DIM, K, CASES = 64, 20, 10_000
# Settings for text do badly on clicks. These, and the centred sum of both matrices, are a practitioner's.
ON_CLICKS = {"preset": "word2vec", "dim": DIM, "min_count": 1, "epochs": 10, "learning_rate": 0.05, "window": 3}


def recommender(log: Log, end: int):
    snapshot = Item2Vec(dim=DIM).learn(log.events(0, end)).snapshot()
    return snapshot.ids, snapshot.vectors


def word2vec(architecture: str, log: Log, end: int):
    snapshot = Item2Vec(**ON_CLICKS, architecture=architecture).learn(log.events(0, end)).snapshot()
    vectors = snapshot.vectors + snapshot.output_vectors
    return snapshot.ids, vectors - vectors.mean(axis=0)


def svd(passes: int, log: Log, end: int):
    return log.ids, svd_vectors(ppmi(refits.SessionCounts(log).up_to(end)), DIM, passes, 0)


def glove(log: Log, end: int):
    return log.ids, Glove(DIM, 0).fit(refits.SessionCounts(log).up_to(end), text.GLOVE_PASSES)


METHODS = {
    "the recommender's vectors": recommender,
    "skip-gram": partial(word2vec, "skipgram"),
    "CBOW": partial(word2vec, "cbow"),
    "PPMI with SVD, one pass": partial(svd, refits.SVD_PASSES),
    "PPMI with SVD, 20 passes": partial(svd, 20),
    "GloVe": glove,
}


def on_clicks(log: Log) -> None:
    end = len(log) * 9 // 10
    cases = end + np.flatnonzero(((log.depths > 0) & ~log.is_repeat())[end:])
    cases = np.random.default_rng(0).permutation(cases)[:CASES]
    sessions = [[log.ids[item] for item in log.earlier_in_session(at, LONGEST_SESSION)] for at in cases]
    print(f"{len(log):,} events of {len(log.ids):,} items, {len(cases):,} cases, {DIM} dimensions\n")
    rows = [["", f"Recall@{K}", f"MRR@{K}", "CPU-seconds"]]
    for name, fit in METHODS.items():
        fit(log, end // 100)  # loads the kernels
        start = time.process_time()
        ids, vectors = fit(log, end)
        seconds, lists = time.process_time() - start, np.full((len(cases), K), -1)
        for row, found in zip(
            lists, NearestItems(ids[: len(vectors)], vectors).recommend(sessions, K, False), strict=True
        ):
            row[: len(found)] = [log.number_of[item] for item in found]
        scores = case_scores(lists, log.items[cases])
        rows.append([name, f"{scores['recall'].mean():.3f}", f"{scores['mrr'].mean():.3f}", f"{seconds:.1f}"])
    print_table(rows)


def on_text(corpus: Path, questions: Questions) -> None:
    model, files = ModelSettings(preset="word2vec"), TextFiles(corpus)
    text.compare(list(islice(files, 1)), model, Questions())  # loads the kernels
    results = text.compare(files, model, questions)
    print(f"\n{files.words:,} words, {model.dim} dimensions, answers among {questions.among:,} words\n")
    print_comparison(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clicks", type=Path, help="an event file")
    parser.add_argument("--text", type=Path, help="a sentence a line; may be compressed")
    parser.add_argument("--analogies", type=Path, nargs="+", default=[], help="questions about that text")
    parser.add_argument("--similarities", type=Path, nargs="+", default=[], help="ratings of pairs of its words")
    parser.add_argument("--among", type=int, default=30_000, help="most frequent words that may answer")
    options = parser.parse_args()
    if options.clicks:
        batches = EventFiles([options.clicks], Mapping()).batches()
    else:
        batches = batches_of(Marketplace(seed=0, listings=5000).events(300_000), Mapping())
    on_clicks(Log(batches, ModelSettings().session_gap_minutes))
    with tempfile.TemporaryDirectory() as scratch:
        if not options.text:
            options.text, options.analogies = Path(scratch) / "corpus.txt", [Path(scratch) / "questions.txt"]
            generate(options.text, options.analogies[0], 2_000_000)
        on_text(
            options.text, Questions(analogies=options.analogies, similarities=options.similarities, among=options.among)
        )
