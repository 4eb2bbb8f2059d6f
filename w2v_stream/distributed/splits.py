"""Notices sessions whose events reach more than one learner."""

import numpy as np

from w2v_stream.events.batch import Batch, Events
from w2v_stream.native.hashing import fingerprints

_SLOTS = 1 << 18
_SAMPLE = 8


class Splits:
    """It follows one session in eight, the same on every learner, each until another takes its slot."""

    def __init__(self) -> None:
        self._sessions, self._learners = np.zeros(_SLOTS, np.uint64), np.zeros(_SLOTS, np.int16)
        self.sessions = self.moves = 0

    def add(self, batch: Batch, learner: int) -> None:
        if isinstance(batch, Events):  # any other holds whole sessions
            keys = fingerprints(batch.sessions)
            keys = np.unique(keys[keys < 2**64 // _SAMPLE])
            slots = keys % np.uint64(_SLOTS)
            is_known = self._sessions[slots] == keys
            self.sessions += int(np.count_nonzero(~is_known))
            self.moves += int(np.count_nonzero(is_known & (self._learners[slots] != learner)))
            self._sessions[slots], self._learners[slots] = keys, learner
