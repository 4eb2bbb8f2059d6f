"""What the vectors learn from each event, given its role (Grbovic and Cheng 2018).

A view or a conversion is learnt with the items before it, and a rejection against them. A conversion that follows
views is also the global context of every view of its session, however far apart, and the session gains weight.
"""

from typing import NamedTuple

import numpy as np

from w2v_stream.events.batch import Role
from w2v_stream.learning.restraint import STRAY, STRAY_WEIGHT
from w2v_stream.learning.sessions import Contexts
from w2v_stream.native.arrays import Arrays, Floats, Ints, Longs, Mask, Records, Tags, from_bytes, to_bytes, with_room
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import prefetch

# The trail holds the latest events in a ring. Each says which row it viewed, if any; how many events back its
# session's event before it is, or 0; and the session's `goal`: the row that it converted last, or one of the marks.
_EVENT = np.dtype([("viewed", np.int32), ("back", np.int32), ("goal", np.int32)])
_NO_VIEWS, _NO_GOAL = -2, -1
_RING = 1 << 22
REACH = _RING - (1 << 16)  # the rest is for the stretch that is being written
_OVERLAP = 16  # events before an earlier conversion that a later one reaches, which bounds the cost per event


class Lessons(NamedTuple):
    """Draw each row towards its window (latest first, filled up with -1), or for a negative weight away from it."""

    rows: Ints
    windows: Ints
    weights: Floats

    def part(self, which: slice | Mask) -> "Lessons":
        return Lessons(self.rows[which], self.windows[which], self.weights[which])


class _Rules(NamedTuple):
    weight: float
    is_global: bool
    born: Longs


@piece
def _before(trail: Records, event: int, now: int) -> int:
    """The number of the event before this one in its session, or -1."""
    back = trail[event % _RING]["back"]
    return event - back if back and now - event + back < REACH else -1


@piece
def _viewed(trail: Records, event: int, born: Longs) -> int:
    row = trail[event % _RING]["viewed"]
    return row if row >= 0 and born[row] <= event else -1


@piece
def _begin(out: Lessons, size: int, row: int, weight: float) -> int:
    """Start a lesson with an empty window, and return its place. Those that do not fit all go to the last place."""
    at = min(size, len(out.rows) - 1)
    out.rows[at], out.weights[at] = row, weight
    for back in range(out.windows.shape[1]):
        out.windows[at, back] = -1
    return at


@piece
def _add_pair(out: Lessons, size: int, goal: int, viewed: int, rules: _Rules) -> int:
    out.windows[_begin(out, size, goal, 1.0), 0] = viewed
    return size + (rules.is_global and viewed != goal)


@piece
def _add_replay(out: Lessons, size: int, trail: Records, event: int, now: int, rules: _Rules) -> int:
    """A view again, with the weight that it lacked before its session converted."""
    row, filled = _viewed(trail, event, rules.born), 0
    at = _begin(out, size, row, rules.weight - 1)
    for back in range(out.windows.shape[1]):
        event = _before(trail, event, now)
        if event < 0 or (back == 0 and _viewed(trail, event, rules.born) == row):
            break
        earlier = _viewed(trail, event, rules.born)
        if earlier >= 0 and earlier != row:
            out.windows[at, filled] = earlier
            filled += 1
    return size + (filled > 0 and rules.weight > 1)


@piece
def _add_conversion(out: Lessons, size: int, trail: Records, goal: int, now: int, rules: _Rules) -> int:
    event, passed = _before(trail, now, now), 0
    while event >= 0 and passed <= _OVERLAP:
        entry, viewed = trail[event % _RING], _viewed(trail, event, rules.born)
        if viewed >= 0:
            size = _add_pair(out, size, goal, viewed, rules)
            if entry["goal"] == _NO_GOAL:
                size = _add_replay(out, size, trail, event, now, rules)
        passed += passed > 0 or (entry["viewed"] < 0 and entry["goal"] >= 0)
        event = _before(trail, event, now)
    return size


@kernel
def _plan(trail: Records, rows: Ints, roles: Tags, contexts: Contexts, start: int, rules: _Rules, out: Lessons) -> int:
    """Write the events to the trail and their lessons to `out`. Return how many there are, even if they do not fit."""
    size = 0
    for at, row in enumerate(rows):
        prefetch(trail, contexts.previous[min(at + 8, len(rows) - 1)] % _RING)
        now, role, previous = start + at, roles[at], contexts.previous[at]
        is_linked = previous >= 0 and now - previous < REACH
        goal = trail[previous % _RING]["goal"] if is_linked else _NO_VIEWS
        if goal >= 0 and rules.born[goal] > previous:
            goal = _NO_GOAL
        if role == Role.VIEW:
            goal = max(goal, _NO_GOAL)
        elif role == Role.CONVERSION and goal != _NO_VIEWS:
            goal = row
        entry = trail[now % _RING]
        entry["viewed"], entry["back"] = row if role == Role.VIEW else -1, now - previous if is_linked else 0
        entry["goal"] = goal

        weight = STRAY_WEIGHT if role == STRAY else rules.weight if goal >= 0 else 1.0
        place = _begin(out, size, row, -1.0 if role == Role.REJECTION else weight)
        for back in range(out.windows.shape[1]):
            out.windows[place, back] = contexts.windows[at, back]
        size += (contexts.windows[at, 0] >= 0) & (contexts.windows[at, 0] != row)
        if goal >= 0 and role == Role.VIEW:
            size = _add_pair(out, size, goal, row, rules)
        elif goal >= 0 and role == Role.CONVERSION:
            size = _add_conversion(out, size, trail, goal, now, rules)
    return size


class Planner:
    def __init__(self, conversion_weight: float, global_context: bool) -> None:
        self._rules = float(conversion_weight), global_context
        self._trail, self._used = np.zeros(0, _EVENT), 0

    def lessons(self, rows: Ints, roles: Tags, contexts: Contexts, born: Longs, now: int) -> Lessons:
        self._used = min(now + len(rows), _RING)
        self._trail, size = with_room(self._trail, self._used), len(rows) * (3 if roles.any() else 1)
        while True:
            windows = np.empty((size + 1, contexts.windows.shape[1]), np.int32)
            out = Lessons(np.empty(size + 1, np.int32), windows, np.empty(size + 1, np.float32))
            size = _plan(self._trail, rows, roles, contexts, now, _Rules(*self._rules, born), out)
            if size < len(windows):
                return out.part(slice(size))

    def arrays(self) -> Arrays:
        return {"trail": to_bytes(self._trail[: self._used])}

    def restore(self, arrays: Arrays) -> None:
        self._trail, self._used = from_bytes(arrays["trail"], _EVENT), len(arrays["trail"])
