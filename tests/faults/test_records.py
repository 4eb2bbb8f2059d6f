"""Records that are rejected, and partitions that are far apart."""

import base64
import json
import os
from contextlib import closing

import pytest

from tests.support import eventually, send
from w2v_stream import Client
from w2v_stream.errors import InputError, StorageError
from w2v_stream.events.kafka.reader import TopicReader
from w2v_stream.runtime import dead_letters
from w2v_stream.runtime.kafka_feed import KafkaFeed
from w2v_stream.runtime.settings import Settings, load_settings
from w2v_stream.storage.lines import append_lines
from w2v_stream.storage.state import Progress

HOUR = 3_600_000


def feed_of(kafka, **changes):
    return closing(KafkaFeed(Settings(kafka=kafka.model_copy(update=changes)), Progress()))


@pytest.mark.parametrize("client", ["confluent-kafka", "kafka-python"])
def test_dead_letters_go_to_a_topic(broker, kafka):
    for topic in ("dead", "items"):
        broker.create(topic, 1)
    huge, letters = os.urandom(900_000), []
    send(kafka, [["a", "b"], b"\xff", None, {"session_id": "s"}, huge], partition=2)
    send(kafka, [b"[]"], topic="items")
    with feed_of(kafka, dead_letter_topic="dead", items_topic="items") as feed:
        eventually(lambda: feed.poll() is not None and feed.reading().rejects == 4)
        feed.flush()
    with closing(TopicReader(kafka, ["dead"], "test", {})) as reader:
        eventually(lambda: [letters.extend(some.values) for some in reader.poll().values()] and len(letters) >= 5)
    letters = [json.loads(letter) for letter in letters]
    assert [(one["topic"], one["partition"], one["offset"]) for one in letters] == [
        ("items", 0, 0),
        *(("events", 2, offset) for offset in range(1, 5)),
    ]
    assert [one["reason"] for one in letters[:4]] == ["bad_attributes", "invalid_utf8", "null_record", "no_item"]
    values = [one["value"] and base64.b64decode(one["value"]) for one in letters]
    assert values == [b"[]", b"\xff", None, b'{"session_id": "s"}', huge[: 512 << 10]]
    assert (base64.b64decode(letters[0]["key"]), letters[-1]["size"]) == (b"key", len(huge))


def test_reading_waits_once_too_many_dead_letters_do(kafka, tmp_path, monkeypatch):
    monkeypatch.setattr(dead_letters, "MOST_WAITING_BYTES", 1)
    (path := tmp_path / "dead.jsonl").mkdir()
    send(kafka, [b"{"])
    with feed_of(kafka, dead_letter_file=path) as feed:
        eventually(lambda: feed.poll() or feed.reading().rejects)
        send(kafka, [["a", "b"]])
        assert not any(feed.poll() for _ in range(3))
        with pytest.raises(StorageError, match="directory"):
            feed.flush()
        path.rmdir()
        eventually(feed.poll)
    assert json.loads(path.read_text())["offset"] == 0


def test_a_file_of_lines_is_bounded_and_holds_no_half_line(tmp_path):
    (path := tmp_path / "lines").write_bytes(b"whole\nhal")
    append_lines(path, [b"next"], 20)
    assert path.read_bytes() == b"whole\nnext\n"
    for number in range(10):
        append_lines(path, [b"line %d" % number], 20)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {
        "lines.1": b"line 7\nline 8\n",
        "lines": b"line 9\n",
    }


@pytest.mark.parametrize("more", [{"topics": "dead"}, {"items_topic": "dead"}, {"dead_letter_file": "dead.jsonl"}])
def test_dead_letters_have_one_place_that_is_not_read(more):
    with pytest.raises(InputError, match="dead_letter_topic"):
        load_settings(kafka={"dead_letter_topic": "dead"} | more)


@pytest.mark.faults
def test_a_wrong_mapping_is_told_and_costs_nothing(learn, shop):
    shop.sell(100)
    learner = learn(columns_item="sku")
    learner.complain("Nearly all of events is rejected")
    learner.reach("rejects_total", 100)
    assert learner.stop() == 0
    learn().reach("events_total", shop.events)


def test_partitions_that_are_hours_apart_keep_their_sessions(learn, kafka, folder):
    """Between the two events of each session, the other partition's clock is read."""
    learner, sent, now = learn(), 0, 1_767_225_600_000
    for side, seconds in (("left", 0), ("right", 60)):
        for partition, clock in enumerate((now, now + 9 * HOUR)):
            events = [
                {
                    "session_id": f"{partition}-{n}",
                    "item_id": f"{side}-{partition}-{n % 10}",
                    "ts": clock + seconds * 1000,
                }
                for n in range(500)
            ]
            send(kafka, events, partition=partition)
            learner.reach("events_total", sent := sent + 500)
    assert learner.stop() == 0
    with Client(folder) as reader:
        for pair in (f"{partition}-{n}" for partition in range(2) for n in range(10)):
            assert reader.similar(f"left-{pair}", 1)[0][0] == f"right-{pair}"
