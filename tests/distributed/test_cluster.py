"""`learn` and `train` as processes, on a real Ray cluster."""

import json
import os
import re
import signal
import subprocess
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from kafka import KafkaConsumer, TopicPartition

from tests.ports import free_port
from tests.support import W2V_STREAM, check_metrics, eventually, item_counts, produce, send, variables_of
from w2v_stream import Item2Vec
from w2v_stream.events.kafka.pure import options_of
from w2v_stream.events.kafka.writer import EventWriter
from w2v_stream.events.simulator import Marketplace

pytestmark = pytest.mark.distributed
one_client = pytest.mark.parametrize("client", ["confluent-kafka"], indirect=True)


@pytest.fixture
def market():
    return Marketplace(listings=1200)


@pytest.fixture
def learn(cluster, start, tmp_path):
    def learn(learners, *flags, **variables):
        flags += ("--ray", cluster, "--learners", learners) if learners else ()
        return start("learn", "--folder", tmp_path / "model", *flags, **variables)

    return learn


def kill(keeper, number):
    """Kill a learner's process, once it is at work."""
    keeper.reach("ray_learner_up", 1, learner=str(number))
    os.kill(int(re.findall(rf"learner {number} joins, as process (\d+)", keeper.output())[-1]), signal.SIGKILL)


def share_in_market(snapshot, market):
    """Of the neighbours of the busiest items. It is a third by chance."""
    markets = dict(zip(*market.listings.select(["item_id", "market"]).to_pydict().values(), strict=True))
    busiest = [snapshot.ids[row] for row in np.argsort(snapshot.counts)[-200:]]
    return np.mean([markets[item] == markets[other] for item in busiest for other, _ in snapshot.similar(item)])


def train(*arguments):
    return subprocess.run([*W2V_STREAM, "train", *map(str, arguments)], capture_output=True, text=True)


@one_client
def test_each_event_counts_once_through_kills_and_changes_in_the_number_of_learners(
    learn, start, kafka, redis, market, tmp_path
):
    sent, variables = [], variables_of(kafka) | {"redis_url": redis.url}

    def stream(count):
        sent.append(market.events(count))
        produce(kafka, sent[-1])
        return sum(map(len, sent))

    total = stream(30_000)
    keeper, api = learn(2, learner_checkpoint_seconds=0.1, **variables), start("serve", redis_url=redis.url)
    eventually(lambda: keeper.metric("ray_events_total", learner="1"))
    kill(keeper, 1)
    keeper.reach("ray_losses_total", 1, learner="1")
    while keeper.metric("kafka_up") < 2:
        total = stream(200)
    keeper.reach("events_total", total)
    keeper.recover()
    assert keeper.metric("ray_losses_total", learner="0") == keeper.metric("ray_session_moves_total") == 0
    assert keeper.metric("ray_sampled_sessions_total") > 100
    check_metrics(keeper.get("/metrics").text)
    api.reach("served_items", len(item_counts(*sent)))
    assert len(api.get("/v1/similar", item=sent[0]["item_id"][0].as_py()).json()["items"]) == 10

    total = stream(10_000)
    keeper.process.kill()
    for learners in (3, 0):  # and last on one machine
        keeper, total = learn(learners, **variables), stream(5000)
        keeper.reach("events_total", total)
        assert keeper.stop() == 0
        with KafkaConsumer(**options_of(kafka), group_id="w2v-stream-default") as consumer:
            assert sum(consumer.committed(TopicPartition(kafka.topics[0], n)) for n in range(4)) == total

    model = Item2Vec.load(tmp_path / "model")
    assert model.counts() == item_counts(*sent)
    assert share_in_market(model.snapshot(), market) > 0.9


@pytest.mark.parametrize("client", ["kafka-python"], indirect=True)
def test_catalogues_bad_records_and_split_sessions(learn, embedded_kafka, tmp_path):
    kafka, letters = embedded_kafka, tmp_path / "letters.jsonl"
    items, events = f"{kafka.topics[0]}-items", [{"session_id": n, "item_id": "a"} for n in range(200)]
    with closing(EventWriter(kafka, items)) as writer:
        writer.send(items, [("a", {"price": 1}), ("cold", {"price": 1})])
    send(kafka, [None, b"not JSON"], items, partition=1)  # removes the item "key"
    send(kafka, [*events, ["a", "b", "key"], b"{"], partition=1)
    keeper = learn(2, "--items-topic", items, kafka_dead_letter_file=letters, **variables_of(kafka))
    keeper.reach("events_total", 202)
    keeper.reach("dead_letters_total", 2)
    assert [keeper.metric("rejects_total", learner=number) for number in "01"] == [0, 1]
    assert sorted(json.loads(line)["topic"] for line in letters.read_text().splitlines()) == [*kafka.topics, items]
    keeper.recover()

    send(kafka, events, partition=2)
    keeper.reach("events_total", 402)
    keeper.complain("key each record by its session")
    assert keeper.metric("ray_session_moves_total") == keeper.metric("ray_sampled_sessions_total") > 0
    assert "Sessions reach several learners" in keeper.output()

    # With its offsets held behind what it has learnt, a learner cannot be replaced. The checkpoint still holds.
    send(kafka, [b"{"] * 3000, partition=3)
    keeper.reach("kafka_offsets_held", 1, learner="1")
    send(kafka, [["a", "b"]], partition=3)
    keeper.reach("events_total", 404)
    kill(keeper, 1)
    assert "learner 1 was lost while its offsets were held" in keeper.failure()
    assert Item2Vec.load(tmp_path / "model").stats().events <= 402


def test_files_are_learnt_whole_though_a_learner_is_killed(learn, market, tmp_path):
    pq.write_table(events := market.events(400_000), tmp_path / "events.parquet")
    keeper = learn(2, tmp_path / "events.parquet")
    kill(keeper, 0)
    keeper.reach("files_finished", 1)
    keeper.reach("ray_losses_total", 1)
    assert keeper.stop() == 0
    model = Item2Vec.load(tmp_path / "model")
    assert model.counts() == item_counts(events)
    assert share_in_market(model.snapshot(), market) > 0.9


def test_train_takes_sessions_that_span_files(cluster, market, tmp_path):
    events, files = market.events(50_000), [tmp_path / f"{n}.parquet" for n in range(2)]
    for n, file in enumerate(files):
        pq.write_table(events.filter(pa.array(np.arange(len(events)) % 2 == n)), file)
    done = train(*files, "--out", tmp_path / "model", "--ray", cluster, "--learners", 3, "--json")
    assert json.loads(done.stdout)["events"] == len(events), done.stderr
    model = Item2Vec.load(tmp_path / "model")
    assert model.counts() == item_counts(events)
    assert share_in_market(model.snapshot(), market) > 0.9


def test_refusals(cluster, market, tmp_path):
    pq.write_table(market.events(100), events := tmp_path / "events.parquet")
    (text := tmp_path / "text.txt").write_text("a b c\n")
    for arguments, words in [
        ((events, "--ray", cluster, "--preset", "word2vec"), "word2vec preset cannot"),
        ((text, "--ray", cluster, "--text"), "only events"),
        ((events, "--ray", f"127.0.0.1:{free_port()}"), "cannot use Ray at"),
    ]:
        done = train(*arguments, "--out", tmp_path / "model")
        assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr
