import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from tests.support import item_counts
from w2v_stream import Item2Vec, Snapshot
from w2v_stream.errors import InputError
from w2v_stream.events.simulator import Marketplace


def test_bad_settings_are_named():
    with pytest.raises(InputError, match=r"bad setting 'dim'.*unknown setting 'dimm'"):
        Item2Vec(dim=0, dimm=8)


def test_columns_can_be_named():
    table = pa.table({"what": ["a", "b", "a"], "who": ["1", "1", "2"]})
    assert Item2Vec().learn(table, item="what", session="who").counts() == {"a": 2, "b": 1}
    with pytest.raises(InputError, match="itme"):
        Item2Vec().learn(table, itme="what")


def test_a_loaded_model_goes_on_with_the_same_bits(tmp_path):
    market = Marketplace(listings=300)
    first, second = market.events(5000), market.events(5000)
    model = Item2Vec(seed=3).learn(first)
    model.save(tmp_path)
    loaded = Item2Vec.load(tmp_path)

    assert loaded.settings == model.settings
    ours, theirs = model.learn(second).snapshot(), loaded.learn(second).snapshot()
    assert isinstance(ours, Snapshot)
    assert ours.ids == theirs.ids
    np.testing.assert_array_equal(ours.vectors, theirs.vectors)


def test_settings_may_change_on_load_if_they_fit(tmp_path):
    Item2Vec().learn([["a", "b"]]).save(tmp_path)
    assert Item2Vec.load(tmp_path, workers=2).settings.workers == 2
    with pytest.raises(InputError, match="dim"):
        Item2Vec.load(tmp_path, dim=128)


def test_threads_may_share_a_model():
    market, model = Marketplace(listings=300), Item2Vec()
    tables = [market.events(2000) for _ in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda table: model.learn(table).snapshot(), tables))
    assert model.counts() == item_counts(*tables)
    assert model.stats().events == 24_000


def test_the_package_and_its_settings_import_nothing_heavy():
    code = "import sys, w2v_stream.runtime.settings; print({'numba', 'kafka', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("shape", [pa.Table.from_pylist, list])
def test_rows_are_learnt_in_time_order_whatever_their_order(shape, monkeypatch):
    monkeypatch.setattr("w2v_stream.events.tables.PIECE", 64)
    rows = [
        {"session_id": n // 5, "user_id": n // 9, "item_id": "ABCDE"[n % 5], "ts": 1767225600000 + n, "event": event}
        for n, event in enumerate(["view"] * 490 + ["booking"] * 10)
    ]
    forwards, backwards = (Item2Vec().learn(shape(each)).snapshot() for each in (rows, rows[::-1]))
    assert backwards.vectors.tobytes() == forwards.vectors.tobytes()
    assert backwards.recommend(["C"], 1)[0][0] == "D"


@pytest.mark.parametrize("setting", [{"market": "citty"}, {"item_type": ["citty"]}, {"buckets": {"citty": [1]}}])
def test_a_setting_that_names_no_attribute_is_refused(setting):
    model = Item2Vec(**setting).update_items([{"item_id": "a", "City": "Oslo"}])
    with pytest.raises(InputError, match="unknown attribute 'citty': there is 'city'"):
        model.learn([["a", "b"]])


def test_hiding_alone_neither_adds_an_item_nor_undoes_a_removal():
    model = Item2Vec().learn([["a", "b", "c"]]).remove_items(["c"])
    model.update_items([{"item_id": item, "hidden": item == "d"} for item in ("c", "d", "typo")])
    snapshot = model.learn([["a", "c", "d"]]).snapshot()
    assert (sorted(snapshot.ids), [item for item, _ in snapshot.similar("a")]) == (["a", "b", "d"], ["b"])


def test_habits_from_elsewhere_get_a_pointer():
    with pytest.raises(InputError, match="did you mean 'dim'"):
        Item2Vec(vector_size=5)
    with pytest.raises(InputError, match="learn"):
        Item2Vec([["a", "b"]])
    with pytest.raises(InputError, match="'min'"):
        Item2Vec().update_items([{"id": "a", "price": 70}]).snapshot().trending(where={"price": (50, 200)})
