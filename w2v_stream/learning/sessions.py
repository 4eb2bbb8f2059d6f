"""Open sessions, and the earlier items that each event is paired with."""

from typing import NamedTuple

import numpy as np

from w2v_stream.errors import InputError
from w2v_stream.events.batch import NO_TIME, Batch, Role, Sentences
from w2v_stream.learning.restraint import EXCESS, LONG_SESSION, Repeats, restrained
from w2v_stream.native.arrays import (
    Arrays,
    Ints,
    Longs,
    Records,
    Tags,
    from_bytes,
    prefixed,
    read_only,
    to_bytes,
    under,
    with_room,
)
from w2v_stream.native.hashing import fingerprints, random_below, random_bits
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.keytable import KeyTable
from w2v_stream.native.lanes import prefetch
from w2v_stream.retrieval.evidence import HISTORY

# `time` is the latest of the session's times. `seen` is how many events there had been with its last; 0 if none.
# `start` is the number of its first event, and `length` how many of its events were learnt.
_SESSION = np.dtype([("time", np.int64), ("seen", np.int64), ("start", np.int64), ("length", np.int64)])
# Closed sessions come one after another, so they share slot 0, and mark where one begins.
_CLOSED, _NEXT_CLOSED = 0, -1
BREAK = -1  # the token that ends a sentence


class Visits(NamedTuple):
    """The sessions' side of a stretch of events."""

    slots: Ints
    times: Longs
    roles: Tags


class Contexts(NamedTuple):
    """Rows of earlier items, latest first and filled up with -1."""

    windows: Ints  # for each event, the distinct other items before it; only itself if it repeats the event before
    histories: Ints  # for each sampled event, the events before it
    previous: Longs  # for each event, the number of its session's event before it, or -1


class _Store(NamedTuple):
    sessions: Records
    recents: Ints  # the rows of each session's latest events, as in `Contexts`


@piece
def row_of(token: int) -> int:
    """The row in a token of `Sessions.sentences`."""
    return max(token, BREAK - 1 - token)


@piece
def _forget_evicted(recent: Ints, born: Longs, seen: int) -> None:
    """A row that was freed or given to another item since the session's last event no longer means what it did."""
    kept = 0
    for at in range(len(recent)):
        row, recent[at] = recent[at], -1
        if row >= 0 and born[row] < seen:
            recent[kept] = row
            kept += 1


@piece
def _visit(store: _Store, visits: Visits, at: int, born: Longs, now: int, evicted_at: int, gap: int) -> int:
    """Note an event in its session. Return the session's `seen` before it, or 0 if the session starts here."""
    slot, time = visits.slots[at], visits.times[at]
    session = store.sessions[max(slot, _CLOSED)]
    seen, is_idle = (
        session["seen"],
        time != NO_TIME and session["time"] != NO_TIME and abs(time - session["time"]) > gap,
    )
    if slot == _NEXT_CLOSED or seen == 0 or is_idle:
        seen, session["time"], session["start"], session["length"] = 0, time, now + at, 0
    elif seen <= evicted_at:
        _forget_evicted(store.recents[max(slot, _CLOSED)], born, seen)
    session["time"], session["seen"] = max(time, session["time"]), now + at + 1
    return seen  # type: ignore[no-any-return]


@piece
def _fill_window(window: Ints, recent: Ints, row: int) -> None:
    size = 0
    for earlier in recent:
        if earlier < 0 or size == len(window):
            break
        is_new = earlier != row
        for at in range(size):
            is_new &= window[at] != earlier
        window[size] = earlier if is_new else -1
        size += is_new


@piece
def _push(recent: Ints, row: int) -> None:
    for back in range(len(recent)):
        recent[back], row = row, recent[back]
        if row < 0:
            break


@piece
def _stir_in(recent: Ints, row: int, length: int, window: int, event: int) -> None:
    """Keep an even sample of a basket's items, with a fresh random choice of them in front."""
    filled = 0
    while filled < len(recent) and recent[filled] >= 0:
        filled += 1
    place = filled if filled < len(recent) else random_below(random_bits(event, 0), min(length, LONG_SESSION))
    if place < len(recent):
        recent[place] = row
    filled = min(filled + 1, len(recent))
    for at in range(min(window, filled)):
        other = at + random_below(random_bits(event, at + 1), filled - at)
        recent[at], recent[other] = recent[other], recent[at]


@kernel
def _advance(
    store: _Store,
    repeats: Ints,
    visits: Visits,
    rows: Ints,
    sampled: Longs,
    born: Longs,
    now: int,
    evicted_at: int,
    gap: int,
    is_ordered: bool,
    out: Contexts,
) -> None:
    sample = 0
    for at, row in enumerate(rows):
        soon = visits.slots[min(at + 8, len(rows) - 1)]
        prefetch(store.sessions, soon)
        prefetch(store.recents, soon * store.recents.shape[1])
        slot = max(visits.slots[at], _CLOSED)
        recent, session = store.recents[slot], store.sessions[slot]
        out.previous[at] = _visit(store, visits, at, born, now, evicted_at, gap) - 1
        if out.previous[at] < 0:
            recent[:] = -1

        if sample < len(sampled) and sampled[sample] == at:
            for back in range(HISTORY):
                out.histories[sample, back] = recent[back]
            sample += 1
        role = visits.roles[at] = restrained(repeats, session["start"], session["length"], row, visits.roles[at])
        if role == EXCESS:
            continue
        session["length"] += 1
        if recent[0] == row and role != Role.REJECTION:
            out.windows[at, 0] = row
        else:
            _fill_window(out.windows[at], recent, row)
        if role == Role.REJECTION:
            continue
        if is_ordered:
            _push(recent, row)
        else:
            _stir_in(recent, row, session["length"], out.windows.shape[1], now + at)


@kernel
def _sentences(store: _Store, visits: Visits, rows: Ints, born: Longs, now: int, evicted_at: int, gap: int) -> Ints:
    recents, width = store.recents, store.recents.shape[1]
    following, firsts, count = np.zeros(len(rows), np.int32), np.empty(len(rows), np.int32), 0
    goes_on = np.empty(len(rows), np.bool_)
    for at in range(len(rows)):
        prefetch(store.sessions, visits.slots[min(at + 8, len(rows) - 1)])
        seen = _visit(store, visits, at, born, now, evicted_at, gap)
        if seen > now:
            following[seen - now - 1] = at
        else:
            firsts[count], goes_on[count], count = at, seen > 0, count + 1

    tokens, size = np.empty(len(rows) + count * (width + 1), np.int32), 0
    for n in range(count):
        prefetch(recents, visits.slots[firsts[min(n + 8, count - 1)]] * width)
        at, start = firsts[n], size
        slot = max(visits.slots[at], _CLOSED)
        for back in range(width - 1 if goes_on[n] else -1, -1, -1):
            tokens[size] = BREAK - 1 - recents[slot, back]
            size += recents[slot, back] >= 0
        while True:
            tokens[size], at, size = rows[at], following[at], size + 1
            if at == 0:
                break
        for back in range(width):
            recents[slot, back] = row_of(tokens[size - 1 - back]) if back < size - start else -1
        tokens[size], size = BREAK, size + 1
    return tokens[:size]


class Sessions:
    """Only a session's own events can end it by their time, so a wrong or late clock elsewhere does it no harm."""

    def __init__(self, max_sessions: int, gap_minutes: float, window: int, is_ordered: bool = True) -> None:
        self._table = KeyTable(max_sessions)  # its row r has slot r + 1
        self._gap, self._window, self._is_ordered = int(gap_minutes * 60_000), window, is_ordered
        self._store = _Store(np.zeros(1, _SESSION), np.zeros((1, max(HISTORY, window)), np.int32))
        self.repeats = Repeats()
        self.evicted_at = 0  # the number of events when items were last evicted

    def visits(self, batch: Batch, start: int, stop: int) -> Visits:
        """Slots for a stretch of a batch: for its first event, and for the others as far as there is room."""
        if isinstance(batch, Sentences):
            slots = np.full(stop - start, _CLOSED, np.int32)
            slots[batch.offsets[slice(*np.searchsorted(batch.offsets, (start, stop)))] - start] = _NEXT_CLOSED
            return Visits(slots, read_only(np.full(stop - start, NO_TIME)), np.zeros(stop - start, np.uint8))
        keys = fingerprints(batch.sessions[start:stop])
        rows, _ = self._table.assign(keys)
        if not len(rows):
            self._open()[self._table.release_lowest(self._open()["seen"])] = 0
            rows, _ = self._table.assign(keys)
        self._store = _Store(*(with_room(array, self._table.extent + 1) for array in self._store))
        part = slice(start, start + len(rows))
        roles = np.zeros(len(rows), np.uint8) if batch.roles is None else batch.roles[part].copy()
        return Visits(rows + 1, read_only(np.ascontiguousarray(batch.times[part])), roles)

    def advance(self, visits: Visits, rows: Ints, sampled: Longs, born: Longs, now: int) -> Contexts:
        """Add events to their sessions, and return what came before each. `visits.roles` become `restrained`."""
        windows, histories = (
            np.full((len(rows), self._window), -1, np.int32),
            np.empty((len(sampled), HISTORY), np.int32),
        )
        out = Contexts(windows, histories, np.empty(len(rows), np.int64))
        rules = self.evicted_at, self._gap, self._is_ordered
        _advance(self._store, self.repeats.table, visits, rows, sampled, born, now, *rules, out)
        self.repeats.excess += int(np.count_nonzero(visits.roles == EXCESS))
        return out

    def sentences(self, visits: Visits, rows: Ints, born: Longs, now: int) -> Ints:
        """Add events to their sessions, and return them as tokens, a session at a time.

        A session has its latest events from before, each as `BREAK - 1 - row`, then its new rows, then `BREAK`.
        """
        return _sentences(self._store, visits, rows, born, now, self.evicted_at, self._gap)

    def cut_at(self, rows: Ints) -> None:
        """Drop these rows, and what came before them, from every session now."""
        recents = self._store.recents[: self._table.extent + 1]
        recents[np.logical_or.accumulate(np.isin(recents, rows), axis=1)] = -1

    def count_open(self) -> int:
        """The sessions that an event could still continue, if it had the median time of the latest ones."""
        seen, times = self._open()["seen"], self._open()["time"]
        latest = times[(seen > max(0, seen.max(initial=0) - 100)) & (times != NO_TIME)]
        oldest = np.median(latest) - self._gap if len(latest) else NO_TIME
        return int(np.count_nonzero((seen > 0) & ((times == NO_TIME) | (times >= oldest))))

    def latest_time(self) -> int | None:
        """Where the sessions' times end. A last hundredth or less that lies far past the rest has wrong clocks."""
        sessions = self._open()
        times = np.sort(sessions["time"][(sessions["seen"] > 0) & (sessions["time"] != NO_TIME)])
        if few := len(times) // 100:
            gaps = np.diff(times)
            if len(leaps := np.flatnonzero(gaps[-few:] > 2 * gaps[few:-few].max())):
                return int(times[len(gaps) - few + leaps[0]])
        return int(times[-1]) if len(times) else None

    def arrays(self) -> Arrays:
        return prefixed("repeats", self.repeats.arrays()) | {
            "keys": self._table.keys,
            "times": to_bytes(self._open()),
            "recents": self._store.recents[1 : self._table.extent + 1],
            "evicted_at": np.array([self.evicted_at]),
        }

    def restore(self, arrays: Arrays) -> None:
        keys, recents = arrays["keys"], arrays["recents"][:, : self._store.recents.shape[1]]
        if len(keys) > self._table.limit:
            raise InputError(f"max_sessions is {self._table.limit}, but the stored model has room for {len(keys)}")
        self._table = KeyTable(self._table.limit, keys)
        self._store = _Store(*(with_room(array, len(keys) + 1) for array in self._store))
        self._open()[:] = from_bytes(arrays["times"], _SESSION)
        self._store.recents[1 : len(keys) + 1] = -1
        self._store.recents[1 : len(keys) + 1, : recents.shape[1]] = recents
        self.repeats.restore(under("repeats", arrays))
        self.evicted_at = int(arrays["evicted_at"][0])

    def _open(self) -> Records:
        return self._store.sessions[1 : self._table.extent + 1]
