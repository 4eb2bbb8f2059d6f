"""A stream that starts from a trained model learns each event once."""

import json
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.support import eventually, send
from w2v_stream import Item2Vec
from w2v_stream.errors import InputError
from w2v_stream.runtime.kafka_feed import KafkaFeed
from w2v_stream.runtime.opening import open_folder
from w2v_stream.runtime.settings import Settings, load_settings
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.state import Progress

START = 1_767_225_600_000  # 2026-01-01T00:00:00Z
EVENTS = [{"session_id": f"s{n // 4}", "item_id": f"i{n % 7}", "ts": START + 1000 * (n // 2)} for n in range(200)]


def test_a_topic_that_overlaps_the_history_is_learnt_from_where_that_ends(shop, learn, run, folder, tmp_path):
    (history := tmp_path / "history.jsonl").write_text("\n".join(map(json.dumps, EVENTS[:120])))
    run("train", history, "--out", folder)
    shop.send([json.dumps(event).encode() for event in EVENTS[50:160]], (0, 1, 2, 3))
    learner = learn()
    learner.reach("left_out_events_total", 70, reason="history")
    learner.reach("events_total", 160)
    assert learner.stop() == 0

    # After a restart the history still ends where it did, though the model has later events by now.
    shop.send([json.dumps(event).encode() for event in [*EVENTS[:50], *EVENTS[160:], EVENTS[130]]], (0, 1, 2, 3))
    learner = learn()
    learner.reach("records_total", 91)
    assert learner.stop() == 0
    assert Item2Vec.load(folder).counts() == Counter(event["item_id"] for event in [*EVENTS, EVENTS[130]])


@pytest.mark.parametrize("client", ["kafka-python", "confluent-kafka"])
def test_an_event_without_a_time_has_that_of_its_record(kafka):
    send(kafka, [{"session_id": "s", "item_id": "old"}, {"session_id": "s", "item_id": "ahead", "ts": START * 2}])
    end = time.time_ns() // 1_000_000
    time.sleep(0.005)
    send(kafka, [{"session_id": "s", "item_id": "late", "ts": START}, {"session_id": "s", "item_id": "new"}])
    items = []
    with closing(KafkaFeed(Settings(kafka=kafka), Progress(history_end=end))) as feed:
        eventually(lambda: items.extend(i for batch in feed.poll() for i in batch.items.to_pylist()) or "new" in items)
    assert items == ["ahead", "new"]


@pytest.mark.parametrize(
    ("history", "words"), [([["a", "b"]], "without times"), ([EVENTS[0] | {"ts": START * 2}], "in the future")]
)
def test_a_history_with_no_sure_end_needs_the_setting(history, words, folder):
    def end(**kafka):
        return open_folder(ModelFolder(folder), load_settings(kafka=kafka), {}, kafka=True).state.progress.history_end

    Item2Vec().learn(history).save(folder)
    with pytest.raises(InputError, match=f"{words}.*kafka.start"):
        end()
    assert end(start="oldest") is None
    assert end(start="2026-01-01T01:00:00+01:00") == end(start=datetime(2026, 1, 1, tzinfo=UTC)) == START


@pytest.mark.parametrize(("start", "words"), [("2026-01-01T00:00", "with its zone"), ("2999-01-01T00:00Z", "future")])
def test_a_start_that_is_in_doubt_is_refused(start, words, monkeypatch):
    monkeypatch.setenv("W2V_KAFKA_START", start)
    with pytest.raises(InputError, match=words):
        load_settings()
