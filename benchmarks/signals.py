"""What the vectors, the counts and the learnt ranker each add, on your logs or on a simulated one.

The model learns the first 90% of a log's sessions. Then it is asked for 10,000 items of the other sessions, each new
to its session. The first three rows replace the ranker's weights by fixed ones that read only some of the signals.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from w2v_stream import Item2Vec, Snapshot
from w2v_stream.cli.output import print_table
from w2v_stream.events.files import EventFiles
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.simulator import Marketplace
from w2v_stream.learning.descent import first_matrices
from w2v_stream.retrieval.features import SIGNALS

WITHOUT = {"vectors alone": ["transitions", "trending"], "counts alone": ["vectors"], "both, fixed weights": []}


def variants(snapshot: Snapshot) -> Iterator[tuple[str, Snapshot]]:
    for name, signals in WITHOUT.items():
        weights = first_matrices(0)[0]
        for signal in signals:
            weights[SIGNALS[signal]] = 0
        yield name, Snapshot.from_arrays(snapshot.arrays() | {"weights": weights})
    yield "both, learnt ranker", snapshot


def scores(events: pl.DataFrame) -> dict[str, str]:
    ids = events["session_id"].unique(maintain_order=True)
    is_learnt = pl.col("session_id").is_in(ids[: len(ids) * 9 // 10].implode())
    model = Item2Vec().learn(events.filter(is_learnt))
    sessions = events.filter(~is_learnt).group_by("session_id", maintain_order=True).agg("item_id")["item_id"].to_list()
    cases = [(items, at) for items in sessions for at in range(1, len(items)) if items[at] not in items[:at]]
    cases = [cases[n] for n in np.random.default_rng(1).permutation(len(cases))[:10_000]]
    found = {}
    for name, snapshot in variants(model.snapshot()):
        hits = np.zeros((len(cases), 20))
        for row, (items, at) in zip(hits, cases, strict=True):
            row[:] = [item == items[at] for item, _ in snapshot.recommend(items[:at])]
        found[name] = f"{hits.sum(axis=1).mean():.3f} / {(hits / np.arange(1, 21)).sum(axis=1).mean():.3f}"
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    logs = {path.stem: list(EventFiles([path], Mapping()).tables()) for path in parser.parse_args().files}
    logs = logs or {"simulated": [Marketplace().events(1_000_000)]}
    found = [scores(pl.concat(map(pl.from_arrow, tables))) for tables in logs.values()]
    print_table([["Recall@20 / MRR@20", *logs], *([name, *(each[name] for each in found)] for name in found[0])])


if __name__ == "__main__":
    main()
