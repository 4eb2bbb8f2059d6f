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
