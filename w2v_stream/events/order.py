"""Time order for events that are already in memory."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from w2v_stream.events.batch import NO_TIME, Batch, Events
from w2v_stream.native.arrays import Longs
from w2v_stream.native.arrow import strings, to_arrow


def in_time_order(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Events with equal times keep their order, and one without a time stays behind the event before it."""
    first = list(islice(batches, 1))
    if not first or not isinstance(first[0], Events) or (first[0].times == NO_TIME).all():
        yield from chain(first, batches)
        return
    everything = [*first, *batches]
    parts = [batch for batch in everything if isinstance(batch, Events)]
    times = np.concatenate([part.times for part in parts])
    if (times[1:] >= times[:-1]).all():
        yield from everything
        return
    order = np.argsort(times[np.maximum.accumulate(np.arange(len(times)) * (times != NO_TIME))], kind="stable")
    yield _taken(parts, times[order], order)
    yield from (batch for batch in everything if not isinstance(batch, Events))


def _taken(parts: list[Events], times: Longs, order: Longs) -> Events:
    def texts(columns: list[pa.LargeStringArray]) -> pa.LargeStringArray:
        return pa.concat_arrays(columns).take(to_arrow(order))

    roles = np.concatenate([np.zeros(len(part), np.uint8) if part.roles is None else part.roles for part in parts])
    users = None
    if any(part.users is not None for part in parts):
        users = texts([strings([""] * len(part)) if part.users is None else part.users for part in parts])
    items, sessions = texts([part.items for part in parts]), texts([part.sessions for part in parts])
    return Events(items, sessions, times, roles[order], users)
