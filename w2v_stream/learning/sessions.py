"""Open sessions, and the earlier items that each event is paired with."""

from typing import NamedTuple

import numpy as np

from w2v_stream.events.batch import NO_TIME
from w2v_stream.native.arrays import Arrays, Ints, Keys, Longs, Records, resized, with_room
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.keytable import KeyTable
from w2v_stream.native.lanes import prefetch
from w2v_stream.retrieval.evidence import HISTORY

# `seen` is the number of the session's last event plus one, so 0 for a session that has had none.
_SESSION = np.dtype([("time", np.int64), ("seen", np.int64)])


class Contexts(NamedTuple):
    """Rows of earlier items, latest first and filled up with -1."""

    windows: Ints  # for each event, the distinct items before it; only itself if it repeats the event before
    histories: Ints  # for each sampled event, the events before it


@piece
def _forget_evicted(recent: Ints, born: Longs, seen: int) -> None:
    kept = 0
    for at in range(len(recent)):
        row, recent[at] = recent[at], -1
        if row >= 0 and born[row] < seen:
            recent[kept] = row
            kept += 1


@piece
def _fill_window(window: Ints, recent: Ints, row: int) -> None:
    window[:] = -1
    if recent[0] == row:
        window[0] = row
        return
    size = 0
    for earlier in recent:
        if earlier < 0 or size == len(window):
            break
        is_new = earlier != row
        for at in range(size):
            is_new &= window[at] != earlier
        window[size] = earlier if is_new else -1
        size += is_new


@kernel
def _advance(
    sessions: Records,
    recents: Ints,
    slots: Ints,
    times: Longs,
    rows: Ints,
    sampled: Longs,
    born: Longs,
    now: int,
    last_eviction: int,
    gap: int,
    window: int,
) -> Contexts:
    windows, histories = np.empty((len(rows), window), np.int32), np.empty((len(sampled), HISTORY), np.int32)
    sample = 0
    for at, row in enumerate(rows):
        soon = slots[min(at + 8, len(rows) - 1)]
        prefetch(sessions, soon)
        prefetch(recents, soon * recents.shape[1])
        session, recent, time = sessions[slots[at]], recents[slots[at]], times[at]
        is_timed = time != NO_TIME and session["time"] != NO_TIME
        if session["seen"] == 0 or (is_timed and abs(time - session["time"]) > gap):
            recent[:] = -1
            session["time"] = time
        elif session["seen"] <= last_eviction:
            _forget_evicted(recent, born, session["seen"])
        session["time"], session["seen"] = max(time, session["time"]), now + at + 1

        if sample < len(sampled) and sampled[sample] == at:
            for back in range(HISTORY):
                histories[sample, back] = recent[back]
            sample += 1
        _fill_window(windows[at], recent, row)
        for back in range(len(recent) - 1, 0, -1):
            recent[back] = recent[back - 1]
        recent[0] = row
    return Contexts(windows, histories)


class Sessions:
    """Only a session's own events can end it by their time, so a wrong clock elsewhere does it no harm."""

    def __init__(self, max_sessions: int, gap_minutes: float, window: int) -> None:
        self._table = KeyTable(max_sessions)
        self._gap, self._window = int(gap_minutes * 60_000), window
        # Slot 0 is for closed sessions, which come one after another; a table's row r has slot r + 1.
        self._sessions = np.zeros(1, _SESSION)
        self._recents = np.zeros((1, max(HISTORY, window)), np.int32)
        self.last_eviction = 0

    def slots_of(self, keys: Keys) -> Ints:
        """The sessions' slots: for at least the first key, and further as long as there is room."""
        rows, _ = self._table.assign(keys)
        if not len(rows):
            closed = self._table.release_lowest(self._sessions["seen"][1 : self._table.extent + 1])
            self._sessions[closed + 1] = 0
            rows, _ = self._table.assign(keys)
        self._sessions = with_room(self._sessions, self._table.extent + 1)
        self._recents = with_room(self._recents, self._table.extent + 1)
        return rows + 1

    def closed(self, offsets: Longs, start: int, stop: int) -> tuple[Ints, Longs]:
        """Slots and times for a stretch of closed sessions: times that jump by more than the gap where one begins."""
        if start == 0:
            self._sessions[0] = 0
        bounds = np.unique(np.clip(offsets[np.searchsorted(offsets, start) : np.searchsorted(offsets, stop)], start, stop))
        flips = np.zeros(stop - start, np.int64)
        flips[bounds - start] = self._gap + 1
        return np.zeros(stop - start, np.int32), np.cumsum(flips) + self._sessions["time"][0]

    def advance(self, slots: Ints, times: Longs, rows: Ints, sampled: Longs, born: Longs, now: int) -> Contexts:
        return _advance(
            self._sessions, self._recents, slots, times, rows, sampled, born, now, self.last_eviction, self._gap, self._window
        )

    def count_open(self) -> int:
        sessions = self._sessions[1 : self._table.extent + 1]
        sessions = sessions[sessions["seen"] > 0]
        latest = sessions["time"][(sessions["seen"] > sessions["seen"].max(initial=0) - 100) & (sessions["time"] != NO_TIME)]
        if not len(latest):
            return len(sessions)
        return int(((sessions["time"] == NO_TIME) | (sessions["time"] >= np.median(latest) - self._gap)).sum())

    def arrays(self) -> Arrays:
        end = self._table.extent + 1
        return {
            "keys": self._table.keys,
            "sessions": self._sessions[:end].view(np.int64),
            "recents": self._recents[:end],
            "last_eviction": np.array([self.last_eviction]),
        }

    def restore(self, arrays: Arrays) -> None:
        end = len(arrays["keys"]) + 1
        self._table = KeyTable(self._table.limit, arrays["keys"])
        self._sessions, self._recents = resized(arrays["sessions"].view(_SESSION), end), resized(arrays["recents"], end)
        self.last_eviction = int(arrays["last_eviction"][0])
