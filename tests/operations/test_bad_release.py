"""Pause, pin and roll back, with a real learner."""

import json
import threading
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest

from tests.support import PATIENCE_SECONDS, eventually
from w2v_stream import Client, Item2Vec
from w2v_stream.events.kafka.writer import EventWriter
from w2v_stream.learning.model import Model
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.runtime.feeds import digest_of
from w2v_stream.runtime.learner import own_feed
from w2v_stream.runtime.opening import open_folder
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.checkpoints import listed
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.orders import Orders, read_orders
from w2v_stream.storage.state import Progress, Replay, State

GARBAGE = [json.dumps({"session_id": "bad", "item_id": f"junk-{n}"}).encode() for n in range(40)]


def now():
    """A time that no record shares."""
    time.sleep(0.005)
    moment = datetime.now(UTC).isoformat()
    time.sleep(0.005)
    return moment


def counts(client):
    with client.pinned():
        return dict(zip(client.ids, client.counts.tolist(), strict=True))


def saved(folder, events):
    return eventually(lambda: next((each for each in listed(folder)[:1] if each.about.events == events), None))


def kill(learner):
    learner.process.kill()
    learner.process.wait()


def test_a_bad_release_is_paused_pinned_away_and_rolled_back(broker, kafka, shop, variables, learn, operate, redis):
    def change(item, attributes):
        with closing(EventWriter(kafka, "items")) as writer:
            writer._producer.send("items", [(item.encode(), attributes and json.dumps(attributes).encode())])

    def shown(client):
        return {item for item, _ in client.trending(100)}

    broker.create("items", 1)
    variables |= {"kafka_items_topic": "items", "redis_url": redis.url, "learner_checkpoint_seconds": 3600}
    folder = variables["folder"]
    shop.sell(200, pairs=5)
    learner, early = learn(), shop.counts.copy()
    learner.reach("events_total", shop.events)
    assert learner.stop() == 0

    learner, good = learn(), now()
    eventually(lambda: learner.metric("kafka_up"))
    shop.sell(100, pairs=5)  # good events that no checkpoint from before the release holds
    released = now()
    shop.send(GARBAGE, (0, 1, 2, 3))
    change("left-0", None)
    with Client(redis.url) as replica:
        eventually(lambda: sum(item.startswith("junk") for item in replica.ids) == 40 and "left-0" not in replica.ids)
        assert "has obeyed. It is paused, and not pinned" in operate("pause")
        shop.send(GARBAGE, (0, 1, 2, 3))
        learner.reach("kafka_lag_records", 40)
        assert learner.metric("events_total") == shop.events + 40

        assert f"with {early.total()} events" in operate("pin", "--to", good)
        del early["left-0"]
        eventually(lambda: counts(replica) == early)
        change("left-1", {"hidden": True})
        eventually(lambda: shown(replica) == early.keys() - {"left-1"})

        kill(learner)
        redis.client.flushall()
        learner = learn()
        with Client(redis.url, timeout=PATIENCE_SECONDS) as late:
            eventually(lambda: shown(late) == early.keys() - {"left-1"})
            assert counts(late) == early
        assert [learner.metric(name) for name in ("paused", "pinned")] == [1, 1]

        fixed = now()
        shop.sell(100, pairs=5)
        assert "has obeyed" in operate("rollback", "--to", good, "--skip", f"{released}..{fixed}")
        kill(learner)
        assert "No learner is running" in operate("resume")
        learner = learn()
        learner.reach("skipped_records_total", 80)
        eventually(lambda: learner.metric("records_total") >= 280 and not learner.metric("kafka_lag_records"))
        assert counts(replica) == early

        operate("unpin")
        del shop.counts["left-0"]
        eventually(lambda: counts(replica) == shop.counts)
        assert shown(replica) == shop.counts.keys() - {"left-1"}

        status = operate("status", "--json")
        assert (status["paused"], status["pinned"], status["problems"]) == (False, None, [])
        (left,) = [each["number"] for each in status["checkpoints"] if each["kept_as"] == "left by a rollback"]
        operate("rollback", "--to", left, "--skip", "none")
        eventually(lambda: counts(replica) == shop.counts + Counter({f"junk-{n}": 2 for n in range(40)}))
    assert learner.stop() == 0
    assert not listed(folder)[0].about.progress.skips


@pytest.mark.faults
@pytest.mark.parametrize("client", ["kafka-python"])
def test_learning_goes_on_behind_a_pin_and_offsets_are_skipped(shop, learn, operate, folder):
    shop.sell(100)
    learner, early = learn(), shop.counts.copy()
    learner.reach("events_total", shop.events)
    operate("pin")
    pinned = read_orders(folder).pinned
    with Client(folder) as replica:
        eventually(lambda: counts(replica) == early)
        vectors = replica.vectors
        places = shop.send(GARBAGE, (2,))
        shop.sell(100)
        saved(folder, shop.events + 40)
        operate("pin")
        operate("pause")
        shop.sell(8)
        learner.reach("kafka_lag_records", 8)

        operate("rollback", "--to", pinned, "--skip", f"events:2:{places[0][1]}..{places[-1][1]}")
        operate("resume")
        saved(folder, shop.events)
        assert Item2Vec.load(folder).counts() == shop.counts
        np.testing.assert_array_equal(replica.vectors, vectors)

    assert learner.stop() == 0
    assert "Skipping all 148 records" in operate("rollback", "--to", pinned)
    shop.counts = early
    shop.sell(10)  # after the order, and before a learner hears of it
    learn()
    saved(folder, shop.events)
    assert Item2Vec.load(folder).counts() == shop.counts


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--to", "7"], "no checkpoint fits '7': the oldest is 1"),
        (["--to", "2001-01-01T14:00"], "no checkpoint fits"),
        (["--to", "2999-01-01T14:00"], "is in the future"),
        (["--to", "noon"], "is not a time"),
        (["--to", "1", "--skip", "events:9:0..1"], "names no partition"),
        (["--to", "1", "--skip", "events:0:0..99"], "whose last offset is 1"),
        (["--to", "1", "--skip", "2001-01-02..2001-01-01"], "no stretch of the past"),
        (["--to", "1", "--skip", "2001-01-02..2999-01-01"], "no stretch of the past"),
        (["--to", "1", "--skip", "none", "--skip", "14:00.."], "--skip takes"),
    ],
)
def test_a_rollback_that_cannot_be_meant_is_refused(arguments, words, shop, kafka, folder, refusal):
    shop.sell(8)
    ModelFolder(folder).save(State(Model(ModelSettings()), progress=Progress(topics=["events"])))
    assert words in refusal("rollback", folder, "--kafka", ",".join(kafka.servers), *arguments)
    assert read_orders(folder) == Orders()


@pytest.mark.parametrize("client", ["kafka-python"])
def test_a_rollback_does_not_wait_for_ever_for_the_brokers(broker, folder, operate, monkeypatch, capsys):
    ModelFolder(folder).save(State(Model(ModelSettings()), progress=Progress(topics=["events"])))
    monkeypatch.setattr("w2v_stream.cli.rollback._BROKER_SECONDS", 0.1)
    broker.stop()
    threads = set(threading.enumerate())
    with pytest.raises(SystemExit):
        operate("rollback", "--to", 1)
    assert "the brokers do not answer" in capsys.readouterr().err
    assert read_orders(folder) == Orders()
    broker.start()
    eventually(lambda: set(threading.enumerate()) <= threads)


def test_orders_need_a_model_and_a_whole_checkpoint(folder, refusal):
    assert "holds no model" in refusal("pause", folder)
    assert not folder.exists()
    Item2Vec().save(folder)
    assert "had learnt nothing" in refusal("pin", folder, "--to", now())
    assert "is in the future" in refusal("pin", folder, "--to", "23:59:59.999")
    path = listed(folder)[0].path
    path.write_bytes(path.read_bytes()[:-1])
    assert "damaged" in refusal("pin", folder, "--to", 1)
    with ModelFolder(folder).locked():
        assert "has not obeyed within 0.1 seconds" in refusal("pause", folder, "--wait", 0.1)
    assert read_orders(folder).paused


@pytest.mark.parametrize(("skip", "events"), [([], 2), (["--skip", "none"], 4)])
def test_files_are_skipped_or_read_again(skip, events, folder, tmp_path, run):
    (log := tmp_path / "log.csv").write_text("session_id,item_id\ns,c\ns,d\n")
    (model := Item2Vec().learn([["a", "b"]])).save(folder)
    model._state.progress = Progress(replays=[Replay({str(log): digest_of(log)}, 2, finished=True)])
    model.learn([["c", "d"]]).save(folder)
    run("rollback", folder, "--to", 1, *skip)
    state = open_folder(ModelFolder(folder), Settings(), {}, kafka=False).state
    assert state.model.events + sum(map(len, own_feed(Settings(), state, [log]).poll())) == events
