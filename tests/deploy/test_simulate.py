"""`w2v-stream simulate`, which feeds the Compose stack."""

import json
from contextlib import closing

import pytest

from tests.support import eventually
from w2v_stream.cli import main
from w2v_stream.events.kafka.reader import TopicReader


@pytest.mark.parametrize("client", ["confluent-kafka"])
def test_listings_and_events_are_sent_until_sigterm(embedded_kafka, start):
    events, items = embedded_kafka.topics[0], f"{embedded_kafka.topics[0]}-items"
    simulator = start("simulate", "--kafka", embedded_kafka.servers[0], "--topic", events, "--items-topic", items)
    first = {}
    with closing(TopicReader(embedded_kafka, [events, items], "simulate", {})) as reader:

        def has_both():
            simulator.check()
            first.update({topic: json.loads(records.values[0]) for topic, records in reader.poll().items()})
            return len(first) == 2

        eventually(has_both)
    assert first[events].keys() == {"session_id", "user_id", "item_id", "ts", "event"}
    assert first[items].keys() >= {"item_id", "title", "market", "price"}
    assert simulator.stop() == 0


def test_the_topics_of_a_live_model_are_not_taken_from_settings(embedded, monkeypatch, capsys):
    monkeypatch.setenv("W2V_KAFKA_TOPICS", "live")
    with pytest.raises(SystemExit):
        main(["simulate", "--kafka", embedded, "--items-topic", "items"])
    assert "--topic" in capsys.readouterr().err
