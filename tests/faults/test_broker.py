"""What happens to brokers and topics: first to a reader, then to a learner."""

import json
from contextlib import ExitStack, closing
from functools import partial

import pytest
from confluent_kafka import Consumer, Producer
from kafka import KafkaConsumer

from tests.support import check_metrics, eventually
from w2v_stream import Client, Item2Vec
from w2v_stream.errors import InputError
from w2v_stream.events.kafka import client as timing
from w2v_stream.events.kafka.reader import TopicReader

pytestmark = pytest.mark.parametrize(
    "client", ["confluent-kafka", pytest.param("kafka-python", marks=pytest.mark.faults)]
)


@pytest.fixture
def reader_after(kafka, monkeypatch):
    monkeypatch.setattr(timing, "DISCOVERY_SECONDS", 0.2)
    with ExitStack() as stack:

        def open_reader(earlier=None, **options):
            offsets, landmarks = (earlier.offsets(), earlier.landmarks()) if earlier else ({}, {})
            reader = TopicReader(kafka, kafka.topics, "test", offsets, landmarks=landmarks, **options)
            return stack.enter_context(closing(reader))

        yield open_reader


def read(reader, count):
    values = []

    def is_enough():
        values.extend(value for some in reader.poll().values() for value in some.values)
        return len(values) >= count

    eventually(is_enough)
    return values


def test_a_topic_that_was_recreated_and_has_grown_is_noticed_at_a_restart(broker, shop, reader_after):
    shop.sell(5, partitions=[0])
    read(first := reader_after(), 5)
    broker.delete("events")
    broker.create("events", 4)
    shop.send(new := shop.sessions(9), [0])
    second = reader_after(first)
    assert read(second, 9) == new
    assert second.rewinds == 1
    assert "recreated" in second.problems()[-1]
    with pytest.raises(InputError, match="recreated"):
        read(reader_after(first, stop_on_expired=True), 1)


def test_a_topic_that_is_recreated_smaller_under_a_reader_is_read_anew(broker, shop, reader_after):
    shop.sell(20)
    read(reader := reader_after(), 20)
    broker.delete("events")
    broker.create("events", 2)
    shop.send(new := shop.sessions(4), [0, 1])
    assert sorted(read(reader, 4)) == sorted(new)
    eventually(lambda: reader.poll() or reader.lag == {("events", 0): 0, ("events", 1): 0})


def test_the_expiry_of_what_was_read_is_no_loss(broker, shop, reader_after):
    shop.sell(5, partitions=[0])
    read(first := reader_after(), 5)
    shop.send(new := shop.sessions(2), [0])
    broker.expire("events", 0, before=5)
    second = reader_after(first, stop_on_expired=True)
    assert read(second, 2) == new
    assert (second.expired, second.rewinds) == (0, 0)


def test_a_new_leader_is_followed(broker, shop, reader_after):
    reader = reader_after()
    for leader in (1, 2, 1):
        broker.lead("events", 0, leader)
        shop.send(new := shop.sessions(5), [0])
        assert read(reader, 5) == new
    assert reader.rewinds == 0


def test_a_learner_outlasts_an_outage_and_finds_what_changed_meanwhile(broker, shop, learn, folder):
    """Partition 0 goes on, 1 has other records and more, 2 has lost unread ones, 3 is empty, and 4 is new."""
    old = {partition: shop.sessions(10) for partition in range(4)}
    for partition, records in old.items():
        shop.send(records, [partition])
    learner = learn()
    learner.reach("events_total", shop.events)
    learner.recover()

    broker.stop()
    learner.complain("brokers do not answer")
    assert (learner.metric("kafka_up"), learner.get("/healthz").status_code) == (0, 200)
    with Client(folder) as reader:
        shop.await_in(reader)
        eventually(lambda: "brokers do not answer" in (folder / "w2v-report.json").read_text())

        with learner.frozen():
            broker.start()
            broker.delete("events")
            broker.create("events", 5)
            lost = [json.dumps(["lost"]).encode()] * 3
            new = {0: old[0] + shop.sessions(5), 1: shop.sessions(15), 2: old[2] + lost + shop.sessions(5)}
            for partition, records in (new | {4: shop.sessions(5)}).items():
                shop.send(records, [partition])
            broker.expire("events", 2, before=13)
        shop.await_in(reader)
    learner.reach("kafka_rewinds_total", 2)
    assert learner.metric("kafka_expired_offsets_total") == 3
    learner.complain("cannot be read on from offset 10")
    learner.reach("kafka_up", 1)
    check_metrics(learner.get("/metrics").text)
    assert learner.stop() == 0
    assert Item2Vec.load(folder).counts() == shop.counts


@pytest.mark.faults
def test_a_learner_reads_on_while_one_broker_of_two_is_away(broker, shop, learn):
    for partition in range(4):
        broker.lead("events", partition, 1 + partition % 2)
    shop.sell(20)
    learner = learn()
    learner.reach("events_total", shop.events)
    broker.stop(2)
    learner.reach("kafka_up", 0)
    shop.sell(20, partitions=[0, 2])
    learner.reach("events_total", shop.events)
    broker.start()
    shop.sell(20)
    learner.reach("events_total", shop.events)
    learner.recover()


@pytest.mark.faults
def test_a_learner_waits_for_a_deleted_topic(broker, shop, learn):
    shop.sell(20)
    learner = learn()
    learner.reach("events_total", shop.events)
    broker.forbid("events")
    learner.complain("The topic events does not exist")
    assert learner.metric("kafka_missing_topics") == 1
    with learner.frozen():
        broker.delete("events")
        broker.create("events", 4)
        shop.sell(40)
    learner.reach("events_total", shop.events)
    learner.reach("kafka_missing_topics", 0)


def test_the_markers_of_transactions_are_neither_records_nor_lag(broker, reader_after, monkeypatch):
    # The mock brokers write their markers without checksums, and do not tell readers what was aborted.
    monkeypatch.setattr("confluent_kafka.Consumer", lambda options: Consumer(options | {"check.crcs": False}))
    monkeypatch.setattr("w2v_stream.events.kafka.pure.KafkaConsumer", partial(KafkaConsumer, check_crcs=False))
    producer = Producer({"bootstrap.servers": broker.servers, "transactional.id": "test"})
    producer.init_transactions()

    def transact(*values):
        producer.begin_transaction()
        for value in values:
            producer.produce("events", value, partition=0)
        producer.commit_transaction()

    transact(b"1", b"2")
    transact(b"3")
    first = reader_after()
    assert read(first, 3) == [b"1", b"2", b"3"]
    eventually(lambda: first.poll() or not any(first.lag.values()))
    assert first.offsets()["events"][0] == 5
    transact(b"4")
    second = reader_after(first)
    assert read(second, 1) == [b"4"]
    assert second.rewinds == 0
    producer.close()
