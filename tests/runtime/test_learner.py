"""The learner as a process, on a real broker and a real Redis."""

import random
import time

import pyarrow.parquet as pq
import pytest
from kafka import KafkaConsumer, TopicPartition

from tests.ports import free_port
from tests.support import check_metrics, eventually, item_counts, produce, send, variables_of
from w2v_stream import Item2Vec
from w2v_stream.events.kafka.pure import options_of
from w2v_stream.events.simulator import Marketplace
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.redis_store import RedisStore


@pytest.fixture
def market():
    return Marketplace(listings=300)


@pytest.fixture
def learn(start, kafka, tmp_path):
    return lambda *flags, **variables: start("learn", *flags, **{"folder": tmp_path} | variables_of(kafka) | variables)


def test_every_event_counts_once_across_sigkills(learn, kafka, market, tmp_path):
    sent, pauses = [], random.Random(0)

    def stream(count):
        sent.append(market.events(count))
        produce(kafka, sent[-1])
        return sum(map(len, sent))

    # Killed with events learnt past its checkpoint, which must be read again.
    total = stream(3000)
    learner = learn()
    learner.reach("events_total", total)
    learner.process.kill()
    assert Item2Vec.load(tmp_path).stats().events < total

    # Killed in mid-stream, while checkpoints are written all the time.
    for _ in range(2):
        learner = learn(learner_checkpoint_seconds=0.01)
        while Item2Vec.load(tmp_path).stats().events < total:
            stream(500)
            learner.check()
        total = stream(5000)
        time.sleep(pauses.uniform(0, 0.03))
        learner.process.kill()

    total = stream(1000)
    learner = learn()
    eventually(lambda: learner.metric("events_total") >= total)
    assert learner.stop() == 0
    assert Item2Vec.load(tmp_path).counts() == item_counts(*sent)


def test_a_word2vec_model_learns_from_kafka_and_goes_on_after_a_restart(learn, kafka, market, tmp_path):
    sent = []
    for variables in ({"model_architecture": "cbow", "model_objective": "hierarchical", "model_dim": 32}, {}):
        sent.append(market.events(3000))
        produce(kafka, sent[-1])
        learner = learn(model_workers=2, **variables)
        learner.reach("events_total", 3000 * len(sent))
        assert learner.metric("huffman_tree_rebuilds_total") >= 1
        assert 4 < learner.metric("mean_code_length") < 9
        assert learner.stop() == 0
    model = Item2Vec.load(tmp_path)
    assert (model.settings.architecture, model.counts()) == ("cbow", item_counts(*sent))


def test_from_kafka_through_redis_to_http(learn, start, kafka, redis, market, tmp_path):
    produce(kafka, market.events(5000))
    send(kafka, [b"{broken", None, {"session_id": "no item"}, ["x", "y"], [{"session_id": "s", "item_id": "z"}]])
    learner, api = learn(redis_url=redis.url), start("serve", redis_url=redis.url)

    def serves(events):
        return eventually(lambda: api.get("/readyz").json().get("events") == events)

    serves(5003)
    assert len(api.get("/v1/similar", item="x").json()["items"]) == 10
    assert learner.metric("rejects_total") == 3
    assert learner.metric("rejects_total", reason="malformed") == 1
    assert f"{kafka.topics[0]}[0] offset" in learner.output()
    learner.reach("kafka_lag_records", 0)
    for service in (learner, api):
        check_metrics(service.get("/metrics").text)

    learner.recover()
    store = RedisStore(redis.url, "default")
    report = eventually(lambda: (r := store.read_report()) and (r.events, r.lag, r.problems) == (5003, 0, []) and r)
    assert (report.records, report.rejects, report.is_overdue) == (5005, 3, False)
    assert redis.client.ttl("w2v:default:report") > 0

    # Without Redis both go on, and afterwards they meet again.
    redis.stop()
    produce(kafka, market.events(1000))
    learner.reach("events_total", 6003)
    learner.reach("store_up", 0, store="redis")
    api.reach("follow_up", 0)
    learner.complain("Publishing to redis fails: Connection refused.")
    assert [learner.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    assert api.get("/v1/similar", item="x").status_code == 200
    redis.start()
    serves(6003)

    # A flush is repaired with no new event to prompt it.
    generation = api.get("/readyz").json()["generation"]
    redis.client.flushall()
    eventually(lambda: api.get("/readyz").json()["generation"] > generation)

    assert (learner.stop(), api.stop()) == (0, 0)
    assert redis.password not in learner.output() + api.output()
    with KafkaConsumer(**options_of(kafka), group_id="w2v-stream-default") as lag_tool:
        assert sum(lag_tool.committed(TopicPartition(kafka.topics[0], n)) for n in range(4)) == 6005
    assert ModelFolder(tmp_path).snapshots.head().model_id == RedisStore(redis.url, "default").head().model_id


def test_a_second_learner_stands_by_or_is_refused(learn, kafka, redis, market, tmp_path_factory):
    produce(kafka, market.events(1000))
    store, elsewhere = RedisStore(redis.url, "default"), tmp_path_factory.mktemp("elsewhere")
    first = learn(redis_url=redis.url)
    owner = eventually(store.head).model_id

    standby, stranger = learn(redis_url=redis.url), learn(redis_url=redis.url, folder=elsewhere)
    standby.complain("standby")
    assert [standby.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    assert "--take-over" in stranger.failure()
    first.process.kill()
    eventually(lambda: standby.metric("snapshots_total", store="redis"))
    assert store.head().model_id == owner

    learn("--take-over", redis_url=redis.url, folder=elsewhere)
    eventually(lambda: store.head().model_id != owner)


def test_a_trained_model_keeps_its_settings_and_learns_files(start, market, tmp_path):
    history, news, folder = market.events(1000), market.events(1000), tmp_path / "model"
    Item2Vec(dim=60).learn(history).save(folder)
    pq.write_table(news, tmp_path / "news.parquet")
    learner = start("learn", tmp_path / "news.parquet", "--folder", folder)
    learner.reach("files_finished", 1)
    assert learner.stop() == 0
    model = Item2Vec.load(folder)
    assert (model.settings.dim, model.counts()) == (60, item_counts(history, news))


def test_sigterm_is_heard_while_no_broker_answers(start, tmp_path, client):
    learner = start("learn", "--kafka", f"127.0.0.1:{free_port()}", folder=tmp_path, kafka_client=client)
    eventually(lambda: learner.check() or "refused" in learner.output().lower())
    assert learner.metric("kafka_up") == 0
    assert learner.stop() == 0


def test_a_missing_broker_is_one_line(start, tmp_path):
    assert "--kafka" in start("learn", folder=tmp_path / "model").failure()
    assert not (tmp_path / "model").exists()
