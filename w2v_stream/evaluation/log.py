"""A whole log in memory, with its items numbered and its sessions split."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from w2v_stream.events.batch import NO_TIME, Events
from w2v_stream.native.arrays import Ints, Mask


class Log:
    """Events in stream order. An event's position is its place in that order.

    Items are numbered as they first appear, so no number depends on a later event.
    """

    def __init__(self, batches: Iterable[Events], session_gap_minutes: float) -> None:
        batches = list(batches)
        self._items = pa.chunked_array([batch.items for batch in batches], pa.large_string()).combine_chunks()
        self._keys = pa.chunked_array([batch.sessions for batch in batches], pa.large_string()).combine_chunks()
        self.times = np.concatenate([np.empty(0, np.int64), *(batch.times for batch in batches)])

        encoded = self._items.dictionary_encode()
        self.items: Ints = encoded.indices.to_numpy()
        self.ids: list[str] = encoded.dictionary.to_pylist()
        self.number_of = {item: number for number, item in enumerate(self.ids)}

        keys = self._keys.dictionary_encode().indices.to_numpy()
        self.by_session = np.argsort(keys, kind="stable")  # positions, session after session
        keys, times = keys[self.by_session], self.times[self.by_session]
        opens = np.ones(len(self), bool)
        timed = (times[:-1] != NO_TIME) & (times[1:] != NO_TIME)
        opens[1:] = (keys[1:] != keys[:-1]) | (timed & (np.abs(np.diff(times)) > session_gap_minutes * 60_000))
        self.session_starts = np.flatnonzero(opens)  # places in `by_session`
        self.places = np.empty(len(self), np.int64)  # each position's place in `by_session`
        self.places[self.by_session] = np.arange(len(self))
        self.sessions = (np.cumsum(opens) - 1)[self.places]
        self.depths = self.places - self.session_starts[self.sessions]  # events before each one in its session

    def __len__(self) -> int:
        return len(self.items)

    def events(self, start: int, end: int) -> Events:
        return Events(self._items[start:end], self._keys[start:end], self.times[start:end])

    def earlier_in_session(self, position: int, most: int) -> Ints:
        """The numbers of the last items before an event in its session, oldest first."""
        count, place = min(most, self.depths[position]), self.places[position]
        return self.items[self.by_session[place - count : place]]

    def is_repeat(self) -> Mask:
        """For each event, whether its session has met its item before."""
        repeats = np.ones(len(self), bool)
        pairs = (self.sessions * len(self.ids) + self.items)[self.by_session]  # nearly sorted, so quick to sort
        repeats[self.by_session[np.unique(pairs, return_index=True)[1]]] = False
        return repeats
