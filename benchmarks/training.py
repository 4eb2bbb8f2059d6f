"""The default model beside gensim's skip-gram at its defaults, from item ids to a first answer, on simulated logs.

Both learn 64 numbers an item. gensim reads a ready-made file, its fastest way, and runs its five epochs.
Loading the compiled kernels is left out. Recall@20 is that of the next item among the last one's nearest vectors.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from gensim.models import Word2Vec

from w2v_stream import Item2Vec
from w2v_stream.cli.output import print_table
from w2v_stream.events.simulator import Marketplace


def sessions_of(events: pl.DataFrame) -> list[list[str]]:
    return events.group_by("session_id", maintain_order=True).agg("item_id")["item_id"].to_list()


def ours(events: pl.DataFrame, workers: int):
    model = Item2Vec(workers=workers)
    for batch in events.iter_slices(100_000):
        model.learn(batch)
    snapshot = model.snapshot()
    snapshot.recommend([events["item_id"][0]])
    return snapshot, snapshot.similar


def gensim(corpus: Path, workers: int):
    vectors = Word2Vec(corpus_file=str(corpus), sg=1, vector_size=64, min_count=1, workers=workers).wv
    return vectors, lambda item, k: vectors.most_similar(item, topn=k)


def measure(train, source, workers: int, pairs: list[list[str]]) -> tuple[float, float]:
    start = time.perf_counter()
    known, similar = train(source, workers)
    seconds = time.perf_counter() - start
    return seconds, np.mean([last in known and then in dict(similar(last, 20)) for last, then in pairs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--listings", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    options, rows = parser.parse_args(), []
    for listings in options.listings:
        market = Marketplace(listings=listings)
        events, later = (
            pl.from_arrow(market.events(count)).select(pl.col("session_id", "item_id").cast(pl.String))
            for count in (options.events, 20_000)
        )
        pairs = [session[:2] for session in sessions_of(later) if len(set(session[:2])) == 2][-1000:]
        ours(events.head(50_000), 1)
        with tempfile.TemporaryDirectory() as folder:
            corpus = Path(folder) / "sessions.txt"
            corpus.write_text("\n".join(map(" ".join, sessions_of(events))))
            for workers in options.workers:
                seconds, recall = measure(ours, events, workers, pairs)
                their_seconds, their_recall = measure(gensim, corpus, workers, pairs)
                rates = (f"{len(events) / each:,.0f}" for each in (seconds, their_seconds))
                scores = f"{their_seconds / seconds:.1f}x", f"{recall:.3f}", f"{their_recall:.3f}"
                rows.append([f"{events['item_id'].n_unique():,}", str(workers), *rates, *scores])
    print_table([["items", "workers", "events/s", "gensim", "ratio", "Recall@20", "gensim"], *rows])


if __name__ == "__main__":
    main()
