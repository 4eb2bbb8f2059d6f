"""Replicas and clients that follow a publisher through real servers."""

import multiprocessing
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.runtime.publishing import Side
from tests.support import eventually
from w2v_stream import Client, Item2Vec, Snapshot
from w2v_stream.errors import InputError, NotReadyError, StorageError, UnknownItemError
from w2v_stream.events.simulator import Marketplace
from w2v_stream.learning.model import Model
from w2v_stream.runtime import publisher
from w2v_stream.runtime.replica import Replica
from w2v_stream.storage.redis_store import RedisStore


@pytest.fixture
def often_rebased(monkeypatch):
    monkeypatch.setattr(publisher, "FEWEST_LOG_BYTES", 0)
    monkeypatch.setattr(publisher, "GRACE_MILLISECONDS", 0)


@pytest.fixture
def shop(redis):
    side = Side(RedisStore(redis.url, "default"), "ours")
    side.publish(["a", "b", "c"], ["b", "c", "d"])
    return side


@pytest.mark.parametrize("forks", [False, True])
def test_prompt_lagging_and_late_replicas_agree(any_redis, often_rebased, monkeypatch, forks):
    monkeypatch.setattr(Model, "is_large", forks)
    store, market = RedisStore(any_redis, uuid.uuid4().hex), Marketplace(listings=300)
    side, (prompt, lagging, late), bases = Side(store, "ours"), (Replica(store) for _ in range(3)), set()
    while len(bases) < 4:
        side.learn(market.events(2000))
        side.publish()
        prompt.refresh()
        if not bases:
            lagging.refresh()
        bases.add(store.head().base)
    side.publisher.close()
    lagging.refresh()
    late.refresh()
    assert [replica.loads for replica in (prompt, lagging, late)] == [1, 2, 1]
    with prompt as (head, snapshot):
        assert snapshot.events == side.model.events
        for other in (lagging, late):
            with other as (other_head, other_snapshot):
                assert other_head.generation == head.generation == store.head().generation
                np.testing.assert_equal(other_snapshot.arrays()["vectors"], snapshot.arrays()["vectors"])
                assert other_snapshot.recommend(snapshot.ids[:3]) == snapshot.recommend(snapshot.ids[:3])


def test_redis_holds_a_bounded_amount(redis, shop, often_rebased):
    market, sizes = Marketplace(listings=100), []
    shop.learn(market.events(100_000))
    for _ in range(150):
        shop.learn(market.events(1000))
        shop.publish()
        sizes.append(sum(redis.client.memory_usage(key, samples=0) or 0 for key in redis.client.scan_iter()))
    assert max(sizes[100:]) < 2 * max(sizes[30:80])
    assert redis.client.xlen("w2v:default:deltas") < 40


def test_a_damaged_delta_changes_nothing_and_a_new_base_repairs_it(redis, shop):
    replica = Replica(RedisStore(redis.url, "default"))
    replica.refresh()
    shop.publish(["e", "f"])
    ((entry, fields),) = redis.client.xrange("w2v:default:deltas")
    redis.client.delete("w2v:default:deltas")
    redis.client.xadd("w2v:default:deltas", fields | {b"1": b"?"}, entry)
    with pytest.raises(StorageError, match="checksum"):
        replica.refresh()
    with replica as (_, snapshot):
        assert snapshot.ids == list("abcd")
    redis.client.flushall()
    shop.publish()
    replica.refresh()
    with replica as (_, snapshot):
        assert snapshot.ids == list("abcdef")


def test_word2vec_is_published_whole(redis):
    side = Side(RedisStore(redis.url, "default"), "ours", preset="word2vec", min_count=1)
    side.publish(["a", "b", "c"])
    with Client(redis.url) as client:
        side.publish(["d", "e"])
        eventually(lambda: "e" in client)
        np.testing.assert_array_equal(client.vectors, side.model.snapshot().vectors)


def test_a_client_has_every_method_of_a_snapshot():
    assert {name for name in dir(Snapshot) if name[0] != "_"} - set(dir(Client)) == {
        "arrays",
        "browse",
        "from_arrays",
        "shows",
        "warm_up",
    }


def test_a_client_follows_and_outlives_redis(redis, shop):
    with Client(redis.url) as client:
        generation, frozen, vectors = client.generation, client.snapshot(), client.vectors
        with pytest.raises(UnknownItemError):
            client.similar("e")
        shop.publish(["a", "e"])
        eventually(lambda: client.generation > generation)
        assert (len(client), len(frozen), client.events, client.problem) == (5, 4, 8, None)
        np.testing.assert_allclose(vectors, frozen.vectors)
        assert 0 <= client.age < 60
        redis.stop()
        assert redis.password not in eventually(lambda: client.problem) + repr(client)
        assert {item for item, _ in client.similar(item for item in "axyz" if item in client)} == set("bcde")
    with pytest.raises(InputError, match="closed"):
        client.trending()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("following Redis")]


def test_threads_see_whole_generations(redis, shop):
    def read():
        seen = set()
        while 2 * 60 + 4 not in seen:
            with client.pinned():
                seen.add(count := len(client))
                assert client.events == count + 2 == client.counts.sum()
                assert len(client.similar("a", 1000)) == len(client.trending(1000)) - 1 == count - 1
        return len(seen)

    with Client(redis.url) as client, ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(3)]
        for n in range(60):
            shop.publish([f"x{n}", f"y{n}"])
        assert all(reader.result() > 1 for reader in readers)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_follows_too(redis, shop):
    with Client(redis.url) as client:
        child = multiprocessing.get_context("fork").Process(target=lambda: eventually(lambda: "e" in client))
        child.start()
        shop.publish(["a", "e"])
        child.join()
        assert child.exitcode == 0
        eventually(lambda: "e" in client)


def test_a_client_reads_a_folder(tmp_path):
    model = Item2Vec().learn([["a", "b", "c"]])
    model.save(tmp_path)
    with Client(tmp_path, timeout=0) as client:
        assert client.recommend(["a"]) == model.snapshot().recommend(["a"])


def test_a_client_says_why_it_has_no_model(redis):
    with pytest.raises(NotReadyError, match=r"nothing is published in Redis \(model 'shop'\)"):
        Client(redis.url, "shop", timeout=0.1)
    with pytest.raises(NotReadyError, match="password") as refusal:
        Client(redis.url.replace(redis.password, "hunter2"), timeout=0.1)
    assert "hunter2" not in str(refusal.value)
