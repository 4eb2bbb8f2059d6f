"""Large learnt models for the benchmarks. Each is learnt once from a simulated log, and kept in a temporary folder."""

import hashlib
import os
import tempfile
from pathlib import Path

import pyarrow as pa
from filelock import FileLock

from w2v_stream import Item2Vec
from w2v_stream.events.changes import changes_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.simulator import Marketplace
from w2v_stream.learning.model import Model
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.storage.blocks import VERSION

EVENTS_PER_ITEM = int(os.environ.get("EVENTS_PER_ITEM", 20))  # ten million items fit in 24 GiB at 4
_BATCH = 1_000_000


def learnt(items: int) -> Path:
    """A model folder that serves about so many items, with their markets and prices. Copy it before writing to it.

    Its events came from `Marketplace(listings=items)`.
    """
    folder = Path(tempfile.gettempdir(), "w2v-stream-benchmarks", f"{items}-{EVENTS_PER_ITEM}-{_format()}")
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "snapshot.w2v").exists():
            market, model = Marketplace(listings=items), Item2Vec(max_items=2 * items)
            for done in range(0, EVENTS_PER_ITEM * items, _BATCH):
                model.learn(market.events(min(_BATCH, EVENTS_PER_ITEM * items - done)))
            model.update_items(market.listings.select(["item_id", "market", "price"]))
            del market
            model.save(folder)
    return folder


def later_events(items: int, size: int, count: int) -> list[pa.Table]:
    """So many tables of the events that follow those of `learnt(items)`."""
    market = Marketplace(listings=items)
    for done in range(0, EVENTS_PER_ITEM * items, _BATCH):
        market.events(min(_BATCH, EVENTS_PER_ITEM * items - done))
    return [market.events(size) for _ in range(count)]


def _format() -> str:
    model = Model(ModelSettings())
    model.update_items(changes_of([{"item_id": "a", "market": "Paris", "price": 1}], Mapping()))
    layout = [VERSION, sorted(model.arrays()), sorted(model.snapshot().arrays())]
    return hashlib.sha256(repr(layout).encode()).hexdigest()[:8]
