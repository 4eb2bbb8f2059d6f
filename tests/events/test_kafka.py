import json
import os
import re
import ssl
import sys
from collections import namedtuple
from contextlib import ExitStack, closing

import pytest
import trustme
from kafka import KafkaConsumer, TopicPartition

from tests.events.secure_proxy import secure_proxy
from tests.support import eventually, produce, send
from w2v_stream.errors import InputError, W2VError
from w2v_stream.events.kafka import client as module
from w2v_stream.events.kafka.brokers import CLIENTS
from w2v_stream.events.kafka.pure import options_of
from w2v_stream.events.kafka.reader import TopicReader
from w2v_stream.events.simulator import Marketplace
from w2v_stream.runtime.local import EMBEDDED_API_VERSION, embedded_broker
from w2v_stream.runtime.settings import KafkaSettings

Record = namedtuple("Record", "value partition offset")


@pytest.fixture
def reader_of():
    with ExitStack() as stack:

        def open_reader(kafka, offsets=None, topics=None, **options):
            reader = TopicReader(kafka, topics or kafka.topics, kafka.topics[0], offsets or {}, **options)
            return stack.enter_context(closing(reader))

        yield open_reader


def read(reader, count):
    records = []

    def enough():
        for some in reader.poll().values():
            records.extend(map(Record, some.values, some.partitions, some.offsets))
        return len(records) >= count

    eventually(enough)
    return records


def values(records):
    return [json.loads(record.value) for record in records]


@pytest.mark.parametrize("codec", [None, "gzip", "snappy", "lz4", "zstd"])
def test_every_codec_is_read(kafka, reader_of, codec):
    send(kafka, ["compressible " * 9] * 50, compression_type=codec)
    assert values(read(reader_of(kafka), 50)) == ["compressible " * 9] * 50


def test_a_sessions_events_are_written_in_order_to_one_partition(kafka, reader_of):
    events = Marketplace(listings=300).events(1000)
    produce(kafka, events)
    records = read(reader_of(kafka), 1000)

    assert len({record.partition for record in records}) == 4
    places = {(json.loads(record.value)["session_id"], record.partition) for record in records}
    assert len(places) == len(set(events["session_id"].to_pylist()))
    by_session = [sorted(some, key=lambda event: event["session_id"]) for some in (values(records), events.to_pylist())]
    assert by_session[0] == by_session[1]


def test_every_client_puts_a_session_in_the_same_partition(kafka, reader_of):
    events = Marketplace(listings=300).events(300)
    for client in CLIENTS:
        produce(kafka.model_copy(update={"client": client}), events)
    places = {(json.loads(record.value)["session_id"], record.partition) for record in read(reader_of(kafka), 600)}
    assert len(places) == len(set(events["session_id"].to_pylist()))


def test_the_faster_client_is_used_where_it_is_installed(monkeypatch):
    def chosen(**client):
        return KafkaSettings(servers="127.0.0.1:1", **client).checked_client()

    assert [chosen(), chosen(client="kafka-python")] == ["confluent-kafka", "kafka-python"]
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    assert chosen() == "kafka-python"
    with pytest.raises(InputError, match="not installed"):
        chosen(client="confluent-kafka")


def test_compacted_topics_come_first_and_with_keys(embedded_kafka, reader_of):
    items = embedded_kafka.topics[0] + "-items"
    send(embedded_kafka, [1])
    send(embedded_kafka, [2, None], topic=items)
    reader = reader_of(embedded_kafka, compacted=[items])
    assert eventually(reader.poll)[items].keys[0] == b"key"
    eventually(lambda: embedded_kafka.topics[0] in reader.poll())
    assert reader.offsets()[items][0] == 2


def test_reading_goes_on_from_the_given_offsets_not_the_groups(kafka, reader_of):
    (topic,) = kafka.topics
    send(kafka, range(10))
    send(kafka, [10], partition=1)
    first = reader_of(kafka)
    read(first, 11)
    assert first.offsets() == {topic: {0: 10, 1: 1, 2: 0, 3: 0}}
    assert set(first.lag.values()) == {0}

    first.commit(first.offsets())
    with KafkaConsumer(**options_of(kafka), group_id=topic) as lag_tool:
        assert lag_tool.committed(TopicPartition(topic, 0)) == 10
    assert sorted(values(read(reader_of(kafka, {topic: {0: 8}}), 3))) == [8, 9, 10]


def test_a_topic_that_appears_later_is_read_from_its_start(embedded_kafka, reader_of, caplog):
    later = embedded_kafka.topics[0] + "-later"
    send(embedded_kafka, [1, 2])
    reader = reader_of(embedded_kafka, topics=[*embedded_kafka.topics, later])
    assert values(read(reader, 2)) == [1, 2]
    assert later in caplog.text

    send(embedded_kafka, [3, 4], topic=later, partition=3)
    assert values(read(reader, 2)) == [3, 4]


def test_expired_offsets_are_counted_or_refused(embedded_kafka, reader_of, caplog):
    send(embedded_kafka, [os.urandom(500_000) for _ in range(16)])  # more than the embedded broker keeps
    offsets = {embedded_kafka.topics[0]: {0: 1}}
    reader = reader_of(embedded_kafka, offsets)
    assert read(reader, 1)[0].offset == 1 + reader.expired > 1
    assert f"{reader.expired} offsets expired" in caplog.text

    with pytest.raises(InputError, match="expired"):
        read(reader_of(embedded_kafka, offsets, stop_on_expired=True), 1)


def test_a_recreated_topic_is_read_from_its_start(kafka, reader_of):
    send(kafka, [1, 2])
    reader = reader_of(kafka, {kafka.topics[0]: {0: 1000}})
    assert values(read(reader, 2)) == [1, 2]
    assert (reader.rewinds, reader.expired) == (1, 0)


def test_a_broker_that_goes_away_is_survived(client, reader_of, monkeypatch):
    monkeypatch.setattr(module, "DISCOVERY_SECONDS", 0.2)
    monkeypatch.setattr(module, "REQUEST_SECONDS", 1)
    with embedded_broker() as address:
        kafka = KafkaSettings(servers=address, client=client, api_version=EMBEDDED_API_VERSION)
        send(kafka, [1])
        reader = reader_of(kafka)
        read(reader, 1)
        assert reader.connected
    eventually(lambda: reader.poll() or not reader.connected)
    reader.commit(reader.offsets())
    assert reader.failed_commits == 1


@pytest.fixture
def secure(embedded_kafka, tmp_path):
    """The settings that reach the broker through TLS with a client certificate, and SASL/PLAIN."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("learner").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    with secure_proxy(embedded_kafka.servers[0], tls, "learner", "secret") as address:
        files = {"tls": True, "tls_ca": tmp_path / "ca.pem", "tls_cert": tmp_path / "client.pem"}
        login = {"servers": address, "sasl": "PLAIN", "username": "learner", "password": "secret"}
        yield embedded_kafka.model_dump() | files | login


def test_tls_and_sasl(secure, reader_of):
    kafka = KafkaSettings(**secure)
    produce(kafka, Marketplace(listings=300).events(10))
    assert len(read(reader_of(kafka), 10)) == 10


@pytest.mark.parametrize(
    ("mistake", "logged"),
    [
        ({"password": "hunter2"}, "(?i)authentication.?(failed|error)"),
        ({"tls_ca": None}, "(?i)certificate.verify.failed"),
    ],
)
def test_a_wrong_password_or_an_unknown_authority_is_told(secure, mistake, logged, caplog, monkeypatch):
    monkeypatch.setattr(module, "WRITE_SECONDS", 2)
    with pytest.raises(W2VError) as refusal:
        produce(KafkaSettings(**secure | mistake), Marketplace(listings=300).events(1))
    assert re.search(logged, caplog.text)
    assert "hunter2" not in f"{refusal.value} {caplog.text}"
