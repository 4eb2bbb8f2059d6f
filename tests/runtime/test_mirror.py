import json
import uuid

import pytest

from tests.support import check_metrics, eventually
from w2v_stream import Item2Vec
from w2v_stream.errors import StorageError
from w2v_stream.events.simulator import Marketplace
from w2v_stream.runtime import mirror as module
from w2v_stream.runtime.mirror import Mirror
from w2v_stream.runtime.settings import MirrorSettings
from w2v_stream.storage.connection import Connection
from w2v_stream.storage.snapshots import Head


class Bench:
    """A model and its mirror, stepped by hand and read as a backend would."""

    def __init__(self, url, has_sets):
        self.market, self.has_sets = Marketplace(listings=300), has_sets
        self.model, self.head = Item2Vec().learn(self.market.events(10_000)), None
        self.connection = Connection(url, uuid.uuid4().hex)
        self.key = self.connection.key("vectors" if has_sets else "similar")
        with self.connection.using() as self.client:
            self.restart()
        self.publish()

    def restart(self, **settings):
        self.mirror = Mirror(self.connection, MirrorSettings(**{"items": 100, "rate": 80, "k": 5} | settings))

    def publish(self, model_id="one"):
        self.head, self.snapshot = Head.following(self.head, model_id), self.model.snapshot()

    def step(self, times=1):
        for _ in range(times):
            self.mirror.step(self.head, self.snapshot)

    def hottest(self, count):
        return [item for item, _ in self.snapshot.trending(count)]

    def answers(self):
        if not self.has_sets:
            lists = self.client.hgetall(self.key)
            return {item.decode(): [other for other, _ in json.loads(text)] for item, text in lists.items()}
        ask = self.client.execute_command
        return {
            item.decode(): [other.decode() for other in ask("VSIM", self.key, "ELE", item, "COUNT", 6) if other != item]
            for item in ask("VRANDMEMBER", self.key, 1000)
        }

    def metric(self, name):
        return next(family.samples[0].value for family in self.mirror.collect() if family.name == f"w2v_mirror_{name}")


@pytest.fixture
def bench(any_redis, request, monkeypatch):
    monkeypatch.setattr(module, "_RANK_SECONDS", 0)
    bench = Bench(any_redis, request.node.callspec.params["any_redis"] == "redis8")
    yield bench
    bench.connection.close()


def test_the_hottest_come_first_at_the_rate_and_up_to_the_bound(bench):
    bench.step()
    assert bench.answers().keys() == set(bench.hottest(40))
    assert bench.metric("missing_items") == 60
    bench.step(4)
    assert bench.metric("writes") == 100  # and nothing is written again while nothing changes
    for _ in range(3):
        bench.model.learn(bench.market.events(5000))
        bench.publish()
        bench.step()
        assert len(bench.answers()) <= 100
    bench.step(3)
    answers, allow = bench.answers(), bench.hottest(100) if bench.has_sets else None
    assert answers.keys() == set(bench.hottest(100))
    shared = sum(len(dict(bench.snapshot.similar(item, 5, allow=allow)).keys() & answers[item]) for item in answers)
    assert shared >= (470 if bench.has_sets else 500)
    assert (bench.metric("oldest_seconds"), bench.metric("readings")) == (0, 1)


@pytest.mark.parametrize("is_restarted", [False, True])
def test_hidden_and_removed_items_leave_in_one_step_whatever_the_rate(bench, is_restarted, monkeypatch):
    bench.step(3)
    monkeypatch.setattr(module, "_RANK_SECONDS", 3600)
    gone = bench.hottest(300)[::3]
    bench.model.remove_items(gone[::2]).update_items([{"item_id": item, "hidden": True} for item in gone[1::2]])
    bench.publish()
    if is_restarted:
        bench.restart()
    bench.step()
    answers = bench.answers()
    assert len(answers) >= 40
    assert not {item for named in [answers, *answers.values()] for item in named} & set(gone)
    bench.step(3)
    assert bench.answers().keys() >= set(bench.hottest(60))


def test_it_outlasts_a_restart_a_loss_and_another_model(bench):
    bench.step(3)
    bench.restart()
    bench.step()
    assert len(bench.answers()) == 100
    bench.client.delete(bench.key)
    bench.step(3)
    assert len(bench.answers()) == 100
    bench.model = Item2Vec(dim=16).learn([["a", 'b "é"', "L1"]])
    bench.publish("two")
    bench.step()
    assert {item: set(named) for item, named in bench.answers().items()}["a"] == {'b "é"', "L1"}
    assert len(bench.answers()) == 3


def test_its_keys_expire_unless_it_goes_on(bench):
    bench.step(5)
    for key in (bench.key, bench.connection.key("mirrored")):
        bench.client.expire(key, 1000)
        bench.step()
        assert 1000 < bench.client.ttl(key) <= 3600


def test_the_form_can_be_chosen(bench):
    bench.step()
    bench.restart(kind="lists" if bench.has_sets else "vectors")
    if bench.has_sets:
        bench.step()
        assert (bench.client.exists(bench.key), bench.client.hlen(bench.connection.key("similar"))) == (0, 40)
    else:
        with pytest.raises(StorageError, match="no vector sets"):
            bench.step()


def test_the_command_follows_a_learner_and_refills_an_emptied_redis(start, redis, tmp_path):
    (log := tmp_path / "log.csv").write_text("session,item\n1,tent\n1,stove\n1,mat\n")
    start("learn", log, folder=tmp_path / "model", redis_url=redis.url)
    service = start("mirror", redis_url=redis.url)
    for _ in range(2):
        text = eventually(lambda: service.check() or redis.client.hget("w2v:default:similar", "tent"))
        assert sorted(item for item, _ in json.loads(text)) == ["mat", "stove"]
        service.reach("mirror_up", 1)
        redis.stop()
        service.reach("mirror_up", 0)
        redis.start()
    check_metrics(service.get("/metrics").text)
    assert redis.password not in service.output()
    assert "no Redis is named" in start("mirror").failure()
