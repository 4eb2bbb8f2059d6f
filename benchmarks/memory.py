"""Bytes an item in the learner, a replica and Redis, and the times that grow with the catalogue.

The learner and the replica each have a new process. Their memory is what it has resident, less what it had with an
empty model. The learner takes 20,000 events a second while it checkpoints and publishes; a stall is the time for which
one of those holds it up. Beside that is the time to copy the model, which is what forking saves.
"""

import argparse
import multiprocessing
import os
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import redis
from catalogues import later_events, learnt

from w2v_stream import Item2Vec
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.tables import batches_of
from w2v_stream.learning.model import Model
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.live.snapshot import LiveSnapshot
from w2v_stream.runtime.aside import aside
from w2v_stream.runtime.local import redis_server
from w2v_stream.runtime.ports import free_port
from w2v_stream.runtime.publisher import DeltaPublisher
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.redis_store import RedisStore

BATCH, BATCHES, DELTAS = 10_000, 20, 10


class TimedLock:
    def __init__(self):
        self.plain, self.longest = threading.Lock(), 0.0

    def __enter__(self):
        self.plain.acquire()
        self._since = time.perf_counter()

    def __exit__(self, *_):
        self.longest = max(self.longest, time.perf_counter() - self._since)
        self.plain.release()


def resident():
    return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())]))


def timed(job):
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def learner(items, url, folder):
    batches = [batch for table in later_events(items, BATCH, BATCHES) for batch in batches_of(table, Mapping())]
    Model.warm_up(ModelSettings())
    empty, lock, learning = resident(), TimedLock(), []
    restoring, state = timed(ModelFolder(learnt(items)).load)
    model, publisher = state.model, DeltaPublisher(RedisStore(url, "default"), state, lock)

    def learn():
        with lock.plain:
            learning.append(timed(lambda: model.learn(batches.pop(0)))[0])

    def checkpoint():
        with lock:
            about = state.about()
            writing = aside(
                model.arrays, lambda arrays: ModelFolder(folder).write_checkpoint(about, arrays), fork=model.is_large
            )
        writing()

    def beside_learning(job):
        with ThreadPoolExecutor() as pool:
            running = pool.submit(timed, job)
            for _ in range((BATCHES - DELTAS) // 2):
                if not running.done():
                    learn()
                    time.sleep(0.5)
            return running.result()[0]

    saving, publishing = beside_learning(checkpoint), beside_learning(publisher.refresh)
    base, deltas = redis.Redis.from_url(url).info("memory")["used_memory"], []
    for _ in range(DELTAS):
        learn()
        deltas.append(timed(publisher.refresh)[0])
    return {
        "Learner, bytes an item": (resident() - empty) / items,
        "Learning 10,000 events, median ms": 1000 * median(learning),
        "Learning 10,000 events, longest ms": 1000 * max(learning),
        "Loading a checkpoint, s": restoring,
        "Writing a checkpoint, s": saving,
        "Publishing a base, s": publishing,
        "Publishing a delta, ms": 1000 * sum(deltas) / DELTAS,
        "Longest stall, ms": 1000 * lock.longest,
        "Copying the model instead, ms": 1000 * timed(lambda: [array.copy() for array in model.arrays().values()])[0],
    }, base


def replica(items, url):
    import faiss  # noqa: F401

    Item2Vec().learn([["a", "b"]]).snapshot().warm_up()
    empty = resident()
    store, lock = RedisStore(url, "default"), TimedLock()

    def load():
        head, arrays = store.read()
        (live := LiveSnapshot(arrays)).warm_up()
        return head, live

    loading, (head, live) = timed(load)
    indexing = timed(live.wait_for_index)[0]
    applying = [timed(partial(live.apply, delta, lock))[0] for _, delta in store.deltas(head, store.head())]
    live.wait_for_index()
    size, asked = resident() - empty, [f"L{n}" for n in range(0, items, items // 1000) if f"L{n}" in live]
    asking, answers = timed(lambda: [live.similar(item) for item in asked])
    floors = [live.similar(item, exact=True)[-1][1] - 1e-5 for item in asked[:100]]
    found = [score >= floor for answer, floor in zip(answers, floors, strict=False) for _, score in answer]
    return {
        "Replica, bytes an item": size / items,
        "similar, µs": 1e6 * asking / len(asked),
        "Its recall@10, %": 100 * sum(found) / len(found),
        "recommend, µs": 1e6 * timed(lambda: [live.recommend([item]) for item in asked])[0] / len(asked),
        "Loading a base, s": loading,
        "Building its index, s": indexing,
        "Applying a delta, median ms": 1000 * median(applying),
        "Longest hold on readers, ms": 1000 * lock.longest,
    }


def in_new_process(job, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def measure(items):
    port = free_port()
    url = f"redis://:secret@127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder, redis_server("redis-server", port, Path(folder), "secret"):
        figures = {
            "A model's own snapshot, bytes an item": (in_new_process(learnt, items) / "snapshot.w2v").stat().st_size
            / items
        }
        learnt_figures, base = in_new_process(learner, items, url, Path(folder))
        figures |= {"Redis with a new base, bytes an item": base / items}
        return figures | learnt_figures | in_new_process(replica, items, url)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[100_000, 1_000_000])
    sizes = parser.parse_args().items
    columns = list(map(measure, sizes))
    print("| Items |" + "".join(f" {items:,} |" for items in sizes) + "\n|---|" + "---:|" * len(sizes))
    for name in columns[0]:
        print(f"| {name} |" + "".join(f" {column[name]:,.{int(column[name] < 100)}f} |" for column in columns))
    print("Deltas grow Redis to 1.7 times its figure (twice for a small model) before a new base is written.")


if __name__ == "__main__":
    main()
