"""Keeps the hottest items' vectors or neighbours in Redis, for backends that ask Redis alone."""

import math
import time
from collections.abc import Iterator

import numpy as np
from prometheus_client import Metric

from w2v_stream.native.arrays import Longs, Mask, Records
from w2v_stream.native.arrow import strings
from w2v_stream.native.hashing import fingerprints, fingerprints_of_few
from w2v_stream.native.keytable import find_rows, index_of
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.runtime.metrics import counter, gauge
from w2v_stream.runtime.settings import MirrorSettings
from w2v_stream.storage.connection import Connection
from w2v_stream.storage.mirrors import Target, open_target, prolong
from w2v_stream.storage.snapshots import Head

STEP_SECONDS = 0.5
_RANK_SECONDS, _READ_SECONDS = 5, 900  # between choices of the hottest items, and between readings of what Redis has
_OLDEST = 3600.0  # the age, in seconds, that a missing entry counts as


class Mirror:
    """One thread calls `step`. It knows what Redis holds, and reads that anew after any sign of a difference."""

    def __init__(self, connection: Connection, settings: MirrorSettings) -> None:
        self._connection, self._settings = connection, settings
        self._target: Target | None = None
        self._ids, self._entries = list[str](), _entries([], 0)  # hottest first
        self._model_id, self._generation, self._ranked_generation = "", 0, 0
        self._read_at = self._ranked_at = -math.inf
        self._writes = self._removals = self._readings = 0

    def step(self, head: Head, snapshot: Snapshot) -> None:
        """Take out all that may no longer be served, and write what is most due, as far as the rate allows."""
        target, self._target = self._target, None  # after a failure, Redis is read anew
        now = time.monotonic()
        with self._connection.using():
            is_known = target is not None and head.model_id == self._model_id and now < self._read_at + _READ_SECONDS
            if target is None or not is_known or target.count() != np.count_nonzero(self._entries["is_there"]):
                target = self._read(head, now)
            if head.generation != self._ranked_generation and now >= self._ranked_at + _RANK_SECONDS:
                self._rank(target, [item for item, _ in snapshot.trending(self._settings.items)])
                self._ranked_generation, self._ranked_at = head.generation, now
            entries = self._entries
            is_wrong = np.zeros(len(entries), np.bool_)
            if head.generation != self._generation:
                entries["is_shown"], named = snapshot.shows(entries["key"].copy()), entries["named"].copy()
                names_gone = ~snapshot.shows(named.ravel()).reshape(named.shape) & (named != 0)
                is_wrong = entries["is_there"] & (~entries["is_shown"] | names_gone.any(axis=1))
            due = self._due(head, is_wrong, now)
            is_wrong[due] = False  # these are replaced, with no moment without them
            self._remove(target, np.flatnonzero(is_wrong))
            self._note(due, target.write(snapshot, [self._ids[at] for at in due]))
            entries["generation"][due], entries["written_at"][due] = head.generation, now
            self._writes += len(due)
            prolong(self._connection, target, self._settings.expire_seconds)
        self._target, self._generation = target, head.generation

    def collect(self) -> Iterator[Metric]:
        entries = self._entries
        there = entries["is_there"]
        stale = entries["written_at"][there & (entries["generation"] != self._generation)]
        oldest = min(_OLDEST, time.monotonic() - stale.min(initial=math.inf))
        yield gauge("mirror_items", "Items in the mirror", int(there.sum()))
        yield gauge("mirror_missing_items", "Hot items not yet in it", int((entries["is_shown"] & ~there).sum()))
        yield gauge("mirror_oldest_seconds", "Age of the oldest entry from an earlier generation", max(0, oldest))
        yield counter("mirror_writes", "Entries written", self._writes)
        yield counter("mirror_removals", "Entries removed", self._removals)
        yield counter("mirror_readings", "Times that the mirror was read back from Redis", self._readings)

    def _read(self, head: Head, now: float) -> Target:
        target = open_target(self._connection, self._settings.kind, self._settings.k, head.model_id)
        found = target.read()
        self._ids, self._entries = list(found), _entries(list(found), target.width)
        self._note(np.arange(len(found)), list(found.values()))
        self._model_id, self._generation, self._ranked_generation = head.model_id, 0, 0
        self._read_at, self._ranked_at, self._readings = now, -math.inf, self._readings + 1
        return target

    def _rank(self, target: Target, ids: list[str]) -> None:
        entries = _entries(ids, target.width)
        places = find_rows(index_of(entries["key"].copy()), self._entries["key"].copy())
        self._remove(target, np.flatnonzero((places < 0) & self._entries["is_there"]))
        entries[places[places >= 0]] = self._entries[places >= 0]
        entries["is_shown"] = True
        self._ids, self._entries = ids, entries

    def _due(self, head: Head, is_wrong: Mask, now: float) -> Longs:
        """By age over the root of the rank: the hottest come first and most often, and the coldest have a turn too."""
        entries = self._entries
        places = np.flatnonzero(entries["is_shown"] & (entries["generation"] != head.generation))
        urgency = np.minimum(now - entries["written_at"][places], _OLDEST) / np.sqrt(places + 1)
        order = np.argsort(-urgency - _OLDEST * is_wrong[places])
        return places[order[: int(self._settings.rate * STEP_SECONDS)]]

    def _note(self, places: Longs, named: list[list[str]]) -> None:
        keys = np.zeros((len(places), *self._entries["named"].shape[1:]), np.uint64)
        is_used = np.arange(keys.shape[1]) < np.array(list(map(len, named)))[:, None]
        keys[is_used] = fingerprints_of_few([item for items in named for item in items])
        self._entries["named"][places], self._entries["is_there"][places] = keys, True

    def _remove(self, target: Target, places: Longs) -> None:
        target.remove([self._ids[at] for at in places])
        entries, self._removals = self._entries, self._removals + len(places)
        entries["is_there"][places], entries["generation"][places], entries["written_at"][places] = False, 0, -math.inf


def _entries(ids: list[str], width: int) -> Records:
    """What is known of each item's entry. `key` is its fingerprint, and `named` has those of the items in its list."""
    fields = [("key", "u8"), ("generation", "i8"), ("written_at", "f8"), ("is_there", "?"), ("is_shown", "?")]
    entries = np.zeros(len(ids), [*fields, ("named", "u8", (width,))])
    entries["key"], entries["written_at"] = fingerprints(strings(ids)), -math.inf
    return entries
