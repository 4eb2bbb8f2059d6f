"""The catalogue from Kafka to HTTP, through real processes."""

from contextlib import closing

from kafka import KafkaProducer

from tests.support import check_metrics, eventually, send, variables_of
from w2v_stream import Item2Vec
from w2v_stream.cli import main
from w2v_stream.events.kafka.pure import options_of
from w2v_stream.events.kafka.writer import EventWriter


def tombstone(kafka, topic, *ids):
    with KafkaProducer(**options_of(kafka)) as producer:
        for item in ids:
            producer.send(topic, None, key=item.encode())


def test_changes_come_before_events_are_published_alone_and_survive_a_restart(
    embedded_kafka, start, tmp_path, monkeypatch
):
    def shown():
        answer = api.get("/v1/similar", item="a", attributes=True)
        return {item["id"]: item["attributes"] for item in answer.json().get("items", [])}

    kafka, folder, file = embedded_kafka, tmp_path / "model", tmp_path / "items.csv"
    items, users = f"{kafka.topics[0]}-items", f"{kafka.topics[0]}-users"
    topics = ["--items-topic", items, "--users-topic", users]
    file.write_text("id,price\na,1\nb,2\nc,3\ngone,4\n")
    (tmp_path / "users.csv").write_text("id,age\nu,30\n")
    send(kafka, [["a", "b", "c", "gone"]] * 5)
    monkeypatch.setenv("W2V_KAFKA_API_VERSION", kafka.api_version)
    main(
        ["produce", "--items", str(file), "--users", str(tmp_path / "users.csv"), "--kafka", kafka.servers[0], *topics]
    )
    tombstone(kafka, items, "gone")
    send(kafka, [b"not JSON"], items)

    file.write_text("id,price\nb,99\n")
    command = ["learn", "--folder", folder, "--items", file, *topics]
    learner = start(*command, **variables_of(kafka))
    learner.reach("records_total", 5)
    learner.reach("events_total", 15)
    assert (
        learner.metric("catalogue_rejects_total", kind="item") == learner.metric("catalogue_entries", kind="user") == 1
    )
    assert "does not answer" not in learner.output()
    check_metrics(learner.get("/metrics").text)
    api = start("serve", folder)
    eventually(lambda: shown() == {"b": {"price": 2}, "c": {"price": 3}})

    with closing(EventWriter(kafka, items)) as writer:
        writer.send(items, [("c", {"hidden": True})])
    eventually(lambda: shown() == {"b": {"price": 2}})
    learner.stop()
    assert Item2Vec.load(folder).snapshot().attributes(["c"]) == [{"price": 3, "hidden": True}]

    learner = start(*command, **variables_of(kafka))
    send(kafka, [["a", "gone"]])
    learner.reach("events_total", 16)
    assert learner.metric("catalogue_records_total") == 0
    eventually(lambda: api.get("/readyz").json()["events"] == 16)
    assert shown() == {"b": {"price": 2}}
    tombstone(kafka, items, "a", "b", "c")
    eventually(lambda: api.get("/readyz").json()["items"] == 0)


def test_a_full_catalogue_skips_new_ids_and_takes_the_rest(embedded_kafka, start, tmp_path):
    kafka, items = embedded_kafka, f"{embedded_kafka.topics[0]}-items"
    with closing(EventWriter(kafka, items)) as writer:
        writer.send(items, [(str(n), {"price": n}) for n in range(25)])
    learner = start("learn", "--folder", tmp_path, "--items-topic", items, "--max-items", 20, **variables_of(kafka))
    learner.reach("catalogue_overflows_total", 5)
    assert learner.metric("catalogue_entries") == 20
