"""The search, the map and the curves, from a replica that follows deltas in Redis."""

import json
import math
import time

import pytest

from tests.runtime.publishing import Side
from w2v_stream.events.changes import changes_of, removals_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.runtime.page import atlas, finder
from w2v_stream.runtime.page.atlas import Atlas
from w2v_stream.runtime.page.curves import Curves
from w2v_stream.runtime.replica import Replica
from w2v_stream.storage.redis_store import RedisStore
from w2v_stream.storage.report import Report
from w2v_stream.storage.snapshots import FolderStore

ITEMS = [
    {"item_id": f"i{n}", "title": f"Tent {n}", "category": ["ab"[n % 2], "all"], "code": f"c{n}"} for n in range(40)
] + [{"item_id": "1", "title": "ÉTÉ (50%) .*"}]


class Shop:
    def __init__(self, url):
        self.side, self.replica = Side(RedisStore(url, "shop"), "model"), Replica(RedisStore(url, "shop"))
        self.side.learn([[item["item_id"] for item in ITEMS], *[["i17", "i12"]] * 5, ["i17"], ["i17"]])
        self.update(ITEMS)

    def update(self, items):
        self.side.model.update_items(changes_of(items, Mapping()))
        self.side.publish()
        self.replica.refresh()

    def find(self, text):
        return [item.id for item in finder.find(self.replica, text, math.inf).items]


@pytest.fixture
def shop(redis, monkeypatch):
    monkeypatch.setattr(finder, "_SLICE", 7)
    monkeypatch.setattr(atlas, "_SLICE", 7)
    return Shop(redis.url)


def test_the_very_id_comes_first_and_then_the_hottest_matches(shop):
    assert shop.find(" 1 ")[:3] == ["1", "i17", "i12"]
    assert shop.find("")[:2] == ["i17", "i12"]
    assert shop.find("39 tENT") == ["i39"]
    assert shop.find("été") == shop.find(".*") == shop.find("(50%") == ["1"]
    assert shop.find("c39") == shop.find("\0") == []


def test_a_search_that_is_out_of_time_says_so_and_still_finds_an_id(shop):
    found = finder.find(shop.replica, "i39", deadline=0)
    assert found.timed_out
    assert [item.attributes["title"] for item in found.items] == ["Tent 39"]


def test_the_map_has_the_hottest_items_and_what_they_can_be_coloured_by(shop, monkeypatch):
    monkeypatch.setattr(atlas, "_POINTS", 30)
    drawn = json.loads(Atlas(shop.replica).json())
    assert (drawn["ids"][:2], drawn["titles"][:2]) == (["i17", "i12"], ["Tent 17", "Tent 12"])
    assert len(drawn["ids"]) == len(drawn["x"]) == len(drawn["y"]) == 30
    (facet,) = drawn["facets"]
    assert (facet["name"], facet["values"], facet["codes"][:2]) == ("category", ["a", "b"], [1, 0])


def test_the_map_is_kept_but_never_shows_a_hidden_or_removed_item(shop, monkeypatch):
    monkeypatch.setattr(atlas, "_KEPT_SECONDS", math.inf)
    maps = Atlas(shop.replica)
    first = maps.json()
    shop.update([{"item_id": "i3", "title": "Stove"}])
    assert maps.json() is first
    assert shop.find("stove") == ["i3"]
    shop.side.model.update_items(removals_of(["i12"], Mapping()))
    shop.update([{"item_id": "i17", "hidden": True}])
    assert set(json.loads(first)["ids"]) - set(json.loads(maps.json())["ids"]) == {"i17", "i12"}
    assert shop.find("i17") == shop.find("i12") == []
    shop.update([{"item_id": item["item_id"], "hidden": True} for item in ITEMS])
    assert json.loads(maps.json())["ids"] == shop.find("") == []


def test_curves_have_gaps_at_a_restart_and_while_the_learner_is_silent(tmp_path):
    curves, now = Curves(replica := Replica(FolderStore(tmp_path))), round(time.time())
    for second, events in [(0, 0), (1, 100), (2, 400), (3, 50), (4, 60), *[(5, 70)] * 400]:
        replica.report = Report(written_at=now + second, events=events, lag=3)
        curves.sample()
        if second == 4:
            assert [sample.throughput for sample in curves.samples] == [None, 100, 200, None, 10]
    assert (curves.samples[-1].throughput, curves.samples[-1].lag) == (None, None)
    assert len(curves.samples) < 400
