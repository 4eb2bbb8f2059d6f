"""Writes released/format-N.zip for the current format: python -m tests.storage.make_released"""

import json
import shutil
import tempfile
from pathlib import Path

from tests.runtime.publishing import Side
from tests.support import RedisServer
from w2v_stream import Client, Item2Vec
from w2v_stream.events.changes import changes_of, removals_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.simulator import Marketplace
from w2v_stream.storage.blocks import VERSION
from w2v_stream.storage.redis_store import RedisStore

KINDS = {
    "recommender": {"item_type": ["style"], "user_type": ["style"]},
    "negative": {"preset": "word2vec", "min_count": 1, "dim": 64},
    "hierarchical": {"objective": "hierarchical", "min_count": 1, "dim": 64},
}
HIDING = [{"item_id": "L1", "hidden": True}]


def answers_of(snapshot, counts):
    return {
        "counts": counts,
        "similar": dict(snapshot.similar("L0", 5)),
        "recommend": dict(snapshot.recommend(["L0", "L2"], 5)),
        "attributes": snapshot.attributes(["L0", "L1"]),
    }


def write_folder(folder, settings):
    market = Marketplace(listings=30, strict_hosts=0.3)
    model = Item2Vec(**settings).update_items(market.listings).update_users(market.users).learn(market.events(800))
    model.update_items(HIDING).remove_items(["L3"]).save(folder)
    (folder / "w2v.lock").unlink(missing_ok=True)
    return answers_of(model.snapshot(), model.counts())


def write_redis(path):
    """A base and three deltas: each key's plain content, in hex, which any version of Redis can be given."""
    market = Marketplace(listings=30)
    with tempfile.TemporaryDirectory() as scratch, RedisServer(Path(scratch)) as redis:
        side = Side(RedisStore(redis.url, "default"), "released")
        side.model.update_items(changes_of(market.listings, Mapping()))
        side.model.update_items(changes_of([{"item_id": "L1", "hidden": False}], Mapping()))
        for change in (None, None, changes_of(HIDING, Mapping()), removals_of(["L3"], Mapping())):
            side.learn(market.events(200))
            if change is not None:
                side.model.update_items(change)
            side.publish()
        client = redis.client
        strings = {key.decode(): client.get(key).hex() for key in client.scan_iter(_type="string")}
        deltas = {
            name.decode(): {field.decode(): value.hex() for field, value in fields.items()}
            for name, fields in client.xrange("w2v:default:deltas")
        }
        assert len(deltas) == 3
        path.write_text(json.dumps({"strings": strings, "deltas": deltas}))
        with Client(redis.url) as reader:
            return answers_of(reader, dict(zip(reader.ids, reader.counts.tolist(), strict=True)))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        answers = {kind: write_folder(root / kind, settings) for kind, settings in KINDS.items()}
        answers["redis"] = write_redis(root / "redis.json")
        (root / "answers.json").write_text(json.dumps(answers))
        shutil.make_archive(str(Path(__file__).parent / "released" / f"format-{VERSION}"), "zip", root)


if __name__ == "__main__":
    main()
