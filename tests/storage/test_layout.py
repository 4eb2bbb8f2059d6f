"""The reader that docs/formats.md shows is enough to follow a learner, with none of this package."""

import re
from pathlib import Path

import numpy as np

from tests.runtime.publishing import Side
from w2v_stream import Client
from w2v_stream.events.changes import removals_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.simulator import Marketplace
from w2v_stream.storage.redis_store import RedisStore

(EXAMPLE,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/formats.md").read_text(), re.DOTALL)


def test_the_documented_reader_follows_ids_and_vectors(redis):
    assert re.findall(r"^(?:import|from) (\w+)", EXAMPLE, re.MULTILINE) == ["json", "struct", "zlib"]
    exec(EXAMPLE, example := {})
    side = Side(RedisStore(redis.url, "shop"), "ours", max_items=2500, min_count=2, dim=600)  # vectors fill two blocks
    market, reader, series = Marketplace(listings=5000), example["Reader"](redis.client, "shop"), set()
    removed = set()
    side.learn(market.events(20_000))
    for step in range(5):
        side.publish(["é", f"new-{step}", "é", f"new-{step}"])
        reader.refresh()
        with Client(redis.url, "shop") as client:
            ids, vectors = client.ids, client.vectors
        found = reader.vectors()
        assert list(found) == ids
        np.testing.assert_allclose(list(found.values()), vectors, atol=1e-6)
        assert not removed & found.keys()
        removed.add(ids[step])
        series.add(reader.head["series"])
        side.learn(market.events(1000))
        side.model.update_items(removals_of([ids[step]], Mapping()))
    assert side.model.stats().evicted_items
    assert len(series) == 1
