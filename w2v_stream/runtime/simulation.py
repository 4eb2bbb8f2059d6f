"""The simulated marketplace as live traffic."""

import time
from collections.abc import Iterator
from itertools import count

import pyarrow as pa

from w2v_stream.events.changes import changes_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.simulator import SHOWN, Marketplace
from w2v_stream.runtime.catalogues import Update

_HISTORY_CHUNKS, _HISTORY_CHUNK_EVENTS = 30, 5000
_LIVE_EVENTS_PER_SECOND = 2000


def simulated() -> Iterator[pa.Table | Update]:
    """Its past at full speed, and then a steady stream without end. Each listing comes before its first event."""
    market, listed = Marketplace(), 0
    for step in count():
        is_live = step >= _HISTORY_CHUNKS
        time.sleep(0.25 * is_live)
        events = market.events(_LIVE_EVENTS_PER_SECOND // 4 if is_live else _HISTORY_CHUNK_EVENTS)
        opened = market.listings.slice(listed).select(SHOWN)
        listed += len(opened)
        yield from (Update("item", changes_of(opened, Mapping())), events)
