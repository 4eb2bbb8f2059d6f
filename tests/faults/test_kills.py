"""SIGKILL at seeded moments, while readers check every generation that they see."""

import base64
import json
import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.faults.shop import whole_counts
from tests.support import PATIENCE_SECONDS, eventually
from w2v_stream import Client, Item2Vec
from w2v_stream.storage.redis_store import RedisStore

MOMENTS = ("snapshot", "checkpoint", "any", "redis")


def half_written(folder, redis):
    """For each kind of write that is begun and not ended, something that tells it from an earlier one."""
    found = set()
    for path in folder.glob("*.partial"):
        with suppress(FileNotFoundError):
            found.add((path.stem.partition("-")[0], path.stat().st_mtime_ns))
    asked = redis.client.pipeline().get("w2v:default:current").hkeys("w2v:default:bases")
    current, bases, deltas = asked.xrevrange("w2v:default:deltas", count=1).execute()
    newest = max([*map(int, bases), *(int(name.split(b"-")[0]) for name, _ in deltas)], default=0)
    return found | {("redis", newest)} if current and newest > json.loads(current)["generation"] else found


def kill_within(learner, moment, unfinished):
    """Stop it again and again, until it is caught in such a write."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while learner.process.poll() is None:
        with learner.frozen():
            if moment == "any" or moment in unfinished():
                learner.process.kill()
                break
        assert time.monotonic() < deadline
        time.sleep(0.0005)
    assert learner.process.wait() == -signal.SIGKILL


def watch(source, ending):
    """How many generations it has checked."""
    with Client(source, timeout=PATIENCE_SECONDS) as client:
        seen = set()
        while not ending.wait(0.01):
            with client.pinned():
                if client.generation not in seen:
                    whole_counts(client)
                    seen.add(client.generation)
        return len(seen)


@pytest.mark.parametrize("kills", [4, pytest.param(int(os.environ.get("TEST_KILLS", 100)), marks=pytest.mark.faults)])
def test_kills_lose_nothing_and_repeat_nothing(redis, learn, shop, folder, tmp_path, kills):
    letters, ending, is_open = tmp_path / "dead.jsonl", threading.Event(), threading.Event()
    variables = {"redis_url": redis.url, "kafka_dead_letter_file": letters}
    variables |= {"learner_checkpoint_seconds": 0.05, "learner_publish_seconds": 0.01}
    chance, store, caught = random.Random(0), RedisStore(redis.url, "default"), Counter()

    def trade():
        has_surged = False
        while not ending.wait(0.02):
            if caught["any"] >= kills // 2 and not has_surged:
                has_surged = shop.sell(20_000, pairs=20_000)  # from here on, the model is written by forked children
            if is_open.is_set():
                shop.sell(100, pairs=20_000)
                shop.garble(b"{broken %d" % shop.events)

    def run_and_kill(moment):
        earlier, head = half_written(folder, redis), store.head()

        def unfinished():
            return {kind for kind, _ in half_written(folder, redis) - earlier}

        learner = learn(**variables)
        eventually(lambda: learner.check() or "learning into" in learner.output())
        is_open.set()
        if head is None or chance.random() < 0.8:  # else it may still be on its first publish
            eventually(lambda: learner.check() or (store.head() != head and (folder / "snapshot.w2v").exists()))
        time.sleep(chance.uniform(0, 0.5))
        kill_within(learner, moment, unfinished)
        is_open.clear()
        caught.update(["any", *unfinished()])  # by what it left behind
        for source in (redis.url, folder):
            with Client(source) as newcomer:
                whole_counts(newcomer)

    with ThreadPoolExecutor() as pool:
        trading, *watching = pool.submit(trade), *(pool.submit(watch, where, ending) for where in (redis.url, folder))
        try:
            for number in range(kills):
                run_and_kill(MOMENTS[number % len(MOMENTS)])
            for moment in MOMENTS:
                while not caught[moment]:  # a write may have ended between the look and the kill
                    run_and_kill(moment)
        finally:
            ending.set()
        trading.result()
        generations = [watcher.result() for watcher in watching]

    learner = learn(**variables)
    with Client(redis.url) as client:
        shop.await_in(client)
    eventually(lambda: learner.metric("kafka_up") and not learner.metric("kafka_lag_records"))
    assert learner.stop() == 0
    assert Item2Vec.load(folder).counts() == shop.counts
    kept = [json.loads(line) for line in letters.read_bytes().splitlines()]
    assert {(one["partition"], one["offset"]): base64.b64decode(one["value"]) for one in kept} == shop.rejected
    assert min(generations) > 1
    print(
        f"\nKills within each kind of write: {dict(caught)}; events: {shop.events}; generations checked: {generations}"
    )
