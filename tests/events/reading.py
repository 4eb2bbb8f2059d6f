"""Batches as plain values that tests can compare."""

from itertools import pairwise

from w2v_stream.events.batch import NO_TIME, Sentences


def plain(batches):
    """A (session, item, time) for each event, and a list of ids for each closed session."""
    found = []
    for batch in batches:
        items = batch.items.to_pylist()
        if isinstance(batch, Sentences):
            assert (batch.offsets[0], batch.offsets[-1]) == (0, len(items))
            found += [items[start:stop] for start, stop in pairwise(batch.offsets)]
        else:
            times = [None if time == NO_TIME else time for time in batch.times.tolist()]
            found += zip(batch.sessions.to_pylist(), items, times, strict=True)
    return found
