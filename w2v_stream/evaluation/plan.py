"""Where a replay stops, and which events it predicts there."""

from dataclasses import dataclass

import numpy as np

from w2v_stream.errors import InputError
from w2v_stream.evaluation.log import Log
from w2v_stream.evaluation.settings import ReplaySettings
from w2v_stream.native.arrays import Longs

WARM_UP = 0.2  # the share of a log that is only learnt
HORIZON = 1000  # cases lie within this many events of their stop, so a long log is no staler than a short one
LONGEST_SESSION = 100  # recommenders are shown this many of a session's latest events
FEWEST_SESSIONS = 50  # with fewer, the intervals themselves cannot be trusted


@dataclass(frozen=True)
class Plan:
    """At each stop every event before that position has been learnt, and none from it on."""

    settings: ReplaySettings
    stops: Longs
    cases: Longs  # the positions of the events to predict, in order
    steps: Longs  # for each case, the index of its stop
    sessions: Longs  # for each case, its session


def plan_replay(log: Log, settings: ReplaySettings, start: float = WARM_UP, end: float = 1.0) -> Plan:
    """Sample cases from between two shares of the log."""
    first, last = int(start * len(log)), int(end * len(log))
    learning_only = np.linspace(0, first, 20, endpoint=False)[1:]  # these give the loss curve its beginning
    stops = np.unique(np.r_[learning_only, np.linspace(first, last, settings.steps, endpoint=False)].astype(np.int64))

    usable = log.depths > 0 if settings.repeats else (log.depths > 0) & ~log.is_repeat()
    cases = first + np.flatnonzero(usable[first:last])
    cases = cases[cases - stops[np.searchsorted(stops, cases, "right") - 1] < HORIZON]
    cases = np.sort(np.random.default_rng(0).permutation(cases)[: settings.cases])

    sessions = log.sessions[cases]
    if (found := len(np.unique(sessions))) < FEWEST_SESSIONS:
        raise InputError(
            f"too little to judge: events {first:,} to {last:,} of {len(log):,} give a next item to predict in "
            f"{found} sessions, and {FEWEST_SESSIONS} are needed; give a longer log, or check the session column "
            "and --session-gap-minutes"
        )
    return Plan(settings, stops, cases, np.searchsorted(stops, cases, "right") - 1, sessions)
