"""The simulated marketplace as live traffic."""

import math
import time
from collections.abc import Iterator
from itertools import count

import pyarrow as pa

from w2v_stream.events.changes import changes_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.simulator import SHOWN, Marketplace
from w2v_stream.runtime.catalogues import Update

_STEP_SECONDS = 0.25


def simulated() -> Iterator[pa.Table | Update]:
    """A stream without end. Each listing comes before its first event."""
    market, listed = Marketplace(), 0
    for step in count():
        time.sleep(_STEP_SECONDS)
        events = market.events(round(_STEP_SECONDS * _traffic(step * _STEP_SECONDS)))
        opened = market.listings.slice(listed).select(SHOWN)
        listed += len(opened)
        yield from (Update("item", changes_of(opened, Mapping())), events)


def _traffic(seconds: float) -> float:
    """Events a second: a rush, so that there is soon something to show, and then waves."""
    return 3000 + 12_000 * math.exp(-seconds / 6) + 1200 * math.sin(seconds / 7) + 500 * math.sin(seconds / 2)
