"""One suite for every store, then what is particular to Redis."""

import itertools
import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from msgspec.structs import replace

from tests.servers import KINDS
from w2v_stream.errors import StorageError
from w2v_stream.storage.blocks import BLOCK_BYTES, VERSION, DamagedError
from w2v_stream.storage.redis_store import RedisStore
from w2v_stream.storage.snapshots import FolderStore, Head

DTYPES = hnp.boolean_dtypes() | hnp.integer_dtypes() | hnp.unsigned_integer_dtypes() | hnp.floating_dtypes()
ARRAYS = st.dictionaries(st.text(), hnp.arrays(DTYPES, hnp.array_shapes(min_dims=0, min_side=0)), max_size=4)
GENERATIONS = itertools.count(1)


def publish(store, arrays):
    head = Head(VERSION, "model", next(GENERATIONS))
    store.publish(head, arrays)
    return head


def filled(value, blocks=2.5):
    return {"values": np.full(int(blocks * BLOCK_BYTES / 8), value)}


@pytest.fixture(params=["folder", *KINDS])
def store(request, tmp_path, urls):
    if request.param == "folder":
        return FolderStore(tmp_path)
    return RedisStore(urls(request.param), uuid.uuid4().hex)


@pytest.fixture
def remote(any_redis):
    return RedisStore(any_redis, uuid.uuid4().hex)


def begin(store, arrays):
    store.publish(head := Head(VERSION, "model", generation := next(GENERATIONS), series=generation), arrays)
    return head


def append(store, head, arrays):
    store.append(head := replace(head, generation=next(GENERATIONS), previous=head.generation), arrays)
    return head


def test_an_empty_store_has_no_head(store):
    assert store.head() is None
    with pytest.raises(StorageError):
        store.read()


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(ARRAYS)
def test_any_named_arrays_come_back(store, arrays):
    head = publish(store, {name: array.T for name, array in arrays.items()})
    read_head, read = store.read()
    assert read_head == store.head() == head
    assert list(read) == list(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(read[name], array.T.astype(array.dtype.newbyteorder("<")), strict=True)


def test_only_the_newest_generation_is_held(store):
    old, new = publish(store, filled(1)), publish(store, filled(2, blocks=20))
    assert store.holds(new)
    assert not store.holds(old)
    np.testing.assert_array_equal(store.read()[1]["values"], filled(2, blocks=20)["values"])


def test_a_reader_never_sees_a_mix(store):
    def publish_many():
        for generation in range(1, 30):
            store.publish(Head(VERSION, "model", generation), filled(generation))

    reads = 0
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(publish_many)
        while not (writing.done() and (writing.result() or reads)):
            with suppress(StorageError):
                head, arrays = store.read()
                assert (arrays["values"] == head.generation).all()
                reads += 1


def test_deltas_lead_from_the_base_to_the_head(remote):
    heads = [begin(remote, {"links": np.arange(300_000)})]
    for n in range(20):
        heads.append(append(remote, heads[-1], {"visits": np.full(200_000 * (n % 2), n), "n": np.array([n])}))
    assert (remote.head(), remote.read()[0]) == (heads[-1], heads[0])
    np.testing.assert_array_equal(remote.read()[1]["links"], np.arange(300_000))
    found = [
        (head, int(delta["n"][0]), int(delta["visits"].sum())) for head, delta in remote.deltas(heads[0], heads[19])
    ]
    assert found == [(heads[n + 1], n, 200_000 * (n % 2) * n) for n in range(19)]

    rebased = replace(heads[-1], base=heads[15].generation)
    remote.upload(remote.stage(replace(heads[15], base=rebased.base), filled(15)))
    assert remote.read()[0] == heads[0]
    remote.rebase(rebased, oldest=heads[10].generation)
    assert remote.holds(rebased)
    assert remote.read()[0].generation == heads[15].generation
    assert len(list(remote.deltas(heads[9], rebased))) == 11
    with pytest.raises(DamagedError):
        next(remote.deltas(heads[8], rebased))


def test_objects_are_never_stored(store):
    with pytest.raises(TypeError, match="ids"):
        publish(store, {"ids": np.array(["a"], object)})


def test_generations_rise_even_if_the_clock_goes_back():
    assert Head.following(Head(VERSION, "model", 2**60), "model").generation == 2**60 + 1


def test_redis_keeps_two_generations_in_small_values(redis):
    store = RedisStore(redis.url, "shop")
    heads = [publish(store, filled(n)) for n in range(5)]
    expected = {f"w2v:shop:{head.generation}:{part}" for head in heads[-2:] for part in ("manifest", 0, 1, 2)}
    assert {key.decode() for key in redis.client.scan_iter()} == expected | {"w2v:shop:current", "w2v:shop:bases"}
    assert max(map(redis.client.strlen, expected)) == BLOCK_BYTES


def test_models_share_a_redis(any_redis):
    shop, news = RedisStore(any_redis, "shop"), RedisStore(any_redis, "shop-news")
    head = append(shop, begin(shop, filled(1)), filled(2))
    for n in range(3):
        append(news, begin(news, filled(n)), filled(n))
    assert shop.holds(head)
    assert [delta["values"][0] for _, delta in shop.deltas(shop.read()[0], head)] == [2]


@pytest.mark.parametrize("part", ["manifest", 1])
def test_an_evicted_key_is_noticed(redis, part):
    store = RedisStore(redis.url, "shop")
    head = publish(store, filled(1))
    redis.client.delete(f"w2v:shop:{head.generation}:{part}")
    assert not store.holds(head)
    with pytest.raises(DamagedError):
        store.read()


def test_a_changed_block_is_noticed(redis):
    store = RedisStore(redis.url, "shop")
    redis.client.setrange(f"w2v:shop:{publish(store, filled(1)).generation}:1", 100, "x")
    with pytest.raises(DamagedError, match="checksum"):
        store.read()


def test_a_full_redis_keeps_the_last_generation_and_recovers(redis):
    store = RedisStore(redis.url, "shop")
    head = publish(store, filled(1))
    redis.client.config_set("maxmemory", "16mb")
    with pytest.raises(StorageError, match="memory") as refusal:
        publish(store, filled(2, blocks=30))
    assert len(str(refusal.value)) < 300
    assert redis.client.hlen("w2v:shop:bases") == 1  # no part of the refused one stays
    assert store.read()[0] == head
    assert store.holds(publish(store, filled(3)))


def test_a_newer_format_in_redis_is_refused(redis):
    redis.client.set("w2v:shop:current", json.dumps({"version": VERSION + 1}))
    with pytest.raises(StorageError, match="upgrade"):
        RedisStore(redis.url, "shop").head()
