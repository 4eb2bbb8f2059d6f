"""A Redis that is full, evicts or hangs. tests/runtime/test_learner.py stops and flushes one."""

import signal

import pytest

from tests.faults.shop import whole_counts
from tests.runtime.publishing import Side
from tests.support import eventually
from w2v_stream import Client, Item2Vec
from w2v_stream.errors import StorageError
from w2v_stream.runtime.replica import Replica
from w2v_stream.storage.redis_store import RedisStore


@pytest.fixture
def learner(redis, learn, shop):
    shop.sell(3000, pairs=3000)
    return learn(redis_url=redis.url)


@pytest.fixture
def reader(learner, redis, shop):
    learner.reach("events_total", shop.events)
    with Client(redis.url) as reader:
        shop.await_in(reader)
        yield reader


def test_a_redis_that_is_full_and_then_evicts(learner, reader, redis, shop):
    def learns_on():
        shop.sell(100)
        learner.reach("events_total", shop.events)

    def recovers():
        redis.client.config_set("maxmemory", 0)
        shop.await_in(reader)
        learner.recover()
        with Client(redis.url) as newcomer:
            shop.await_in(newcomer)

    before = whole_counts(reader)
    redis.client.config_set("maxmemory", 1)
    learns_on()
    learner.complain("maxmemory")
    assert learner.metric("store_up", store="redis") == 0
    assert whole_counts(reader) == before
    with Client(redis.url) as newcomer:
        assert whole_counts(newcomer)
    recovers()

    # Another tenant pushes the model out, once.
    redis.client.config_set("maxmemory-policy", "allkeys-lru")
    redis.client.config_set("maxmemory", redis.client.info()["used_memory"] + (8 << 20))
    keys = iter(range(10**9))
    eventually(
        lambda: redis.client.set(f"other:{next(keys)}", bytes(500_000)) and learner.metric("snapshot_losses_total")
    )
    recovers()


def test_a_snapshot_that_evicts_itself_is_a_failure_though_every_write_succeeds(redis):
    side = Side(RedisStore(redis.url, "default"), "ours")
    redis.client.config_set("maxmemory-policy", "allkeys-lru")
    redis.client.config_set("maxmemory", "9mb")
    with pytest.raises(StorageError, match="short of memory"):
        side.publish([f"{n:0250}" for n in range(50_000)])
    redis.client.config_set("maxmemory", 0)
    assert side.publish() == 1


def test_a_replica_passes_on_the_learners_problems_and_its_own(learner, reader, redis, monkeypatch):
    replica = Replica(RedisStore(redis.url, "default"))

    def tells(words):
        eventually(lambda: replica.following.attempt() or any(words in problem for problem in replica.problems))

    eventually(lambda: replica.following.attempt() or (replica.report and not replica.problems))
    assert learner.stop() == 0
    tells("The learner has stopped.")
    monkeypatch.setattr("w2v_stream.storage.report.OVERDUE_SECONDS", 0)
    tells("has not reported")
    redis.client.flushall()
    tells("has lost its snapshot")
    redis.stop()
    tells("cannot be read: Connection refused.")
    assert replica.current
    assert redis.password not in str(replica.problems)


@pytest.mark.faults
def test_a_redis_that_hangs_holds_up_neither_learning_nor_checkpoints(learner, reader, redis, shop, folder):
    redis.signal(signal.SIGSTOP)
    try:
        shop.sell(100)
        eventually(lambda: Item2Vec.load(folder).counts() == shop.counts)
        learner.complain("Publishing to redis fails")
        eventually(lambda: reader.problem)
        assert whole_counts(reader)
    finally:
        redis.signal(signal.SIGCONT)
    shop.await_in(reader)
    learner.recover()
