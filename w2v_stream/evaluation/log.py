"""A whole log in memory, with its items numbered and its sessions split."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from w2v_stream.events.batch import NO_TIME, Events
from w2v_stream.events.changes import Changes
from w2v_stream.events.roles import roles_or_views, shows_interest
from w2v_stream.native.arrays import Ints, Longs, Mask
from w2v_stream.native.arrow import EMPTY

MOST_EVENTS = 2048  # of one session; the largest real baskets have about half as many


class Log:
    """Views and conversions in stream order. An event's position is its place in that order.

    Rejections and queries have no position, so nobody is asked for them. The model gets them through `events`.
    So it is with a session's events past `MOST_EVENTS`, or one bot would supply the cases and swamp the baselines.
    Items are numbered as they first appear, so no number depends on a later event.
    """

    def __init__(self, batches: Iterable[Events], session_gap_minutes: float, catalogue: Changes | None = None) -> None:
        self._stream = _joined(list(batches))
        kept = shows_interest(roles_or_views(self._stream))
        events = self._split(kept, session_gap_minutes)
        self.past_longest = int(np.count_nonzero(is_past := self.depths >= MOST_EVENTS))
        if self.past_longest:
            kept[np.flatnonzero(kept)[is_past]] = False
            events = self._split(kept, session_gap_minutes)
        self._starts = np.r_[0, np.flatnonzero(kept)[1:], len(kept)]  # each position's place in the whole stream
        self.times, self.roles = events.times, roles_or_views(events)
        if catalogue is not None and "hidden" in catalogue.attributes.column_names:  # it tells of today, not of then
            catalogue = replace(catalogue, attributes=catalogue.attributes.drop_columns("hidden"))
        self.catalogue = catalogue

        encoded = events.items.dictionary_encode()
        self.items: Ints = encoded.indices.to_numpy()
        self.ids: list[str] = encoded.dictionary.to_pylist()
        self.number_of = {item: number for number, item in enumerate(self.ids)}

    def _split(self, kept: Mask, gap_minutes: float) -> Events:
        """Find the sessions of some of the stream's events, and return those events."""
        events = self._stream if kept.all() else self._stream[kept]
        keys = events.sessions.dictionary_encode().indices.to_numpy()
        self.by_session = np.argsort(keys, kind="stable")  # positions, session after session
        keys, times = keys[self.by_session], events.times[self.by_session]
        opens = np.ones(len(events), bool)
        timed = (times[:-1] != NO_TIME) & (times[1:] != NO_TIME)
        opens[1:] = (keys[1:] != keys[:-1]) | (timed & (np.abs(np.diff(times)) > gap_minutes * 60_000))
        self.session_starts = np.flatnonzero(opens)  # places in `by_session`
        self.places = np.empty(len(events), np.int64)  # each position's place in `by_session`
        self.places[self.by_session] = np.arange(len(events))
        self.sessions = (np.cumsum(opens) - 1)[self.places]
        self.depths = self.places - self.session_starts[self.sessions]  # events before each one in its session
        return events

    def __len__(self) -> int:
        return len(self.items)

    def events(self, start: int, end: int) -> Events:
        """Those between two positions, each with the events without a position that follow it."""
        return self._stream[self._starts[start] : self._starts[end]]

    def positions_before(self, position: int, most: int) -> Longs:
        """Of the last events before an event in its session, oldest first."""
        count, place = min(most, self.depths[position]), self.places[position]
        return self.by_session[place - count : place]

    def earlier_in_session(self, position: int, most: int) -> Ints:
        """The numbers of those events' items."""
        return self.items[self.positions_before(position, most)]

    def is_repeat(self) -> Mask:
        """For each event, whether its session has met its item before."""
        repeats = np.ones(len(self), bool)
        pairs = (self.sessions * len(self.ids) + self.items)[self.by_session]  # nearly sorted, so quick to sort
        repeats[self.by_session[np.unique(pairs, return_index=True)[1]]] = False
        return repeats


def _joined(batches: list[Events]) -> Events:
    def texts(parts: Iterable[pa.LargeStringArray]) -> pa.LargeStringArray:
        return pa.chunked_array(list(parts), pa.large_string()).combine_chunks()

    times = np.concatenate([np.empty(0, np.int64), *(batch.times for batch in batches)])
    events = Events(texts(batch.items for batch in batches), texts(batch.sessions for batch in batches), times)
    if any(batch.roles is not None for batch in batches):
        events = replace(events, roles=np.concatenate(list(map(roles_or_views, batches))))
    if any(batch.users is not None for batch in batches):
        events = replace(events, users=texts(batch.users or pa.repeat(EMPTY, len(batch)) for batch in batches))
    return events
