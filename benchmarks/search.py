"""Time and recall@10 of `similar` on learnt catalogues, beside gensim and Redis 8's VSIM; with filters; after drift.

Times are means of one query after another from Python, for items drawn evenly, so rare ones count as much as hot ones.
VSIM has two: as redis-py sees it over loopback, and as Redis counts it inside the server.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import redis
from catalogues import EVENTS_PER_ITEM, learnt
from gensim.models import KeyedVectors

from w2v_stream import Item2Vec, Snapshot
from w2v_stream.cli.output import print_table
from w2v_stream.events.simulator import Marketplace
from w2v_stream.native.lanes import as_rows, padded_copy
from w2v_stream.retrieval.index import Index
from w2v_stream.runtime.local import redis_server
from w2v_stream.runtime.ports import free_port

QUERIES, MOST_FOR_REDIS = 1000, 100_000  # Redis adds a few thousand vectors a second
REDIS = Path(os.environ.get("TEST_SERVERS", Path(__file__).parent.parent / ".servers"), "redis-server", "bin")
Rows = Iterator[tuple[str, str]]


def timed(ask: Callable, queries: list) -> tuple[float, list]:
    """Mean microseconds, and the answers."""
    ask(queries[-1])
    started = time.perf_counter()
    answers = [ask(query) for query in queries]
    return (time.perf_counter() - started) / len(queries) * 1e6, answers


def cell(micros: float, answers: list, truth: list) -> str:
    """Recall is by score, since some items share a vector and any of them will do."""
    pairs = zip(answers, truth, strict=False)
    shares = [sum(score >= best[-1][1] - 1e-5 for _, score in found) / len(best) for found, best in pairs]
    return f"{micros:,.0f} µs / {np.mean(shares):.3f}"


def beside_exact(ask: Callable, queries: list, **filters: object) -> str:
    truth = [ask(query, exact=True, **filters) for query in queries[:200]]
    return cell(*timed(lambda query: ask(query, **filters), queries), truth)


def vsim(snapshot: Snapshot, ids: list[str], truth: list, ours: float) -> Rows:
    program, port = shutil.which("redis-server", path=REDIS), free_port()
    if program is None:
        raise SystemExit(f"Redis 8 is missing from {REDIS}: `make test-servers` installs it")
    with tempfile.TemporaryDirectory() as folder, redis_server(program, port, Path(folder), "bench") as server:
        while "Ready to accept" not in server.output():
            server.check()
            time.sleep(0.05)
        client = redis.Redis("127.0.0.1", port, password="bench", socket_timeout=None)
        pipeline = client.pipeline(transaction=False)
        for item, vector in zip(snapshot.ids, snapshot.vectors, strict=True):
            pipeline.execute_command("VADD", "set", "FP32", vector.tobytes(), item)
        pipeline.execute()
        micros, found = timed(lambda item: client.execute_command("VSIM", "set", "ELE", item, "COUNT", 11), ids)
        inside = client.info("commandstats")["cmdstat_VSIM"]["usec_per_call"]
    scored = [
        [(other, snapshot.similarity(item, other)) for other in map(bytes.decode, others) if other != item][:10]
        for item, others in zip(ids, found, strict=True)
    ]
    yield "Redis VSIM", cell(micros, scored, truth)
    yield "VSIM inside Redis", f"{inside:,.0f} µs"
    yield "VSIM over ours", f"{micros / ours:.1f}"


def drifted(model: Item2Vec, before: Snapshot, items: int) -> str:
    """One index follows the vectors, as in a replica, through a quarter as many events again.

    They come from another marketplace under the same ids, so that items move to wholly new neighbours.
    """
    vectors = as_rows(padded_copy(before.vectors))
    index, market = Index(vectors), Marketplace(seed=1, listings=items)
    index.start(len(vectors))
    index.wait()
    for _ in range(5):
        after = as_rows(padded_copy(model.learn(market.events(EVENTS_PER_ITEM * items // 20)).snapshot().vectors))
        changed = np.ones(len(after), np.bool_)
        changed[: len(vectors)] = (after["lanes"][: len(vectors)] != vectors["lanes"]).any(axis=1)
        index.update(vectors := after, np.flatnonzero(changed).astype(np.int32))
    index.wait()
    rows = np.arange(len(vectors), dtype=np.int32)

    def ask(row: int, exact: bool = False) -> list:
        found, scores = index.nearest(rows, vectors[row : row + 1], 10, rows[row : row + 1], exact)
        return list(zip(found.tolist(), scores.tolist(), strict=True))

    return beside_exact(ask, np.random.default_rng(0).choice(rows, QUERIES).tolist())


def measured(items: int) -> Rows:
    model = Item2Vec.load(learnt(items))
    snapshot, started = model.snapshot(), time.perf_counter()
    snapshot.wait_for_index()
    yield "building the index", f"{time.perf_counter() - started:.1f} s"
    ids = [snapshot.ids[at] for at in np.random.default_rng(0).integers(len(snapshot), size=QUERIES)]
    ours, answers = timed(snapshot.similar, ids)
    exact, truth = timed(lambda item: snapshot.similar(item, exact=True), ids)
    yield "similar", cell(ours, answers, truth)
    yield "similar, exact", cell(exact, truth, truth)

    peer = KeyedVectors(snapshot.vectors.shape[1])
    peer.add_vectors(snapshot.ids, snapshot.vectors)
    micros, found = timed(peer.most_similar, ids[:100])
    yield "gensim most_similar", cell(micros, found, truth)
    yield "gensim over ours", f"{micros / ours:.1f}"
    if items <= MOST_FOR_REDIS:
        yield from vsim(snapshot, ids, truth, ours)

    prices = [found["price"] for found in snapshot.attributes(ids) if found]
    filters = {
        "half, by price": {"where": {"price": {"max": np.median(prices)}}},
        "a tenth, by price": {"where": {"price": {"max": np.quantile(prices, 0.1)}}},
        "one market": {"where": {"market": "Paris"}},
        "ten ids": {"allow": ids[:10]},
    }
    for name, given in filters.items():
        yield f"similar among {name}", beside_exact(snapshot.similar, ids, **given)
    sessions = [[other for other, _ in results[:4]] + [item] for item, results in zip(ids, truth, strict=True)]
    yield "recommend", beside_exact(snapshot.recommend, sessions)
    yield "recommend among half", beside_exact(snapshot.recommend, sessions, **filters["half, by price"])
    yield "recommend, no known item", beside_exact(snapshot.recommend, [[]] * QUERIES)
    yield "the index alone, after drift", drifted(model, snapshot, items)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    columns = {f"{items:,} items": dict(measured(items)) for items in parser.parse_args().items}
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[name, *(column.get(name, "") for column in columns.values())] for name in names]
    print_table([["time / recall", *columns], *rows])


if __name__ == "__main__":
    main()
