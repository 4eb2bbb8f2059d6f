"""The step that every source shares: from columns as they came to usable events and the reasons for the rest."""

from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from w2v_stream.events.batch import NO_TIME, Batch, Events, Sentences
from w2v_stream.events.ids import MAX_ID_BYTES, lengths_of, texts_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.times import BAD_TIME, times_of, with_clock
from w2v_stream.native.arrow import EMPTY, strings, to_arrow

USER_MARK = strings(["\x1f"])[0]  # starts the session of a user, so that user 7 and session 7 stay apart


class Reason(StrEnum):
    """Why a record or a row was not used."""

    NULL_RECORD = "null_record"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    INVALID_UTF8 = "invalid_utf8"
    MALFORMED = "malformed"
    NO_ITEM = "no_item"
    NO_SESSION = "no_session"
    LONG_ID = "long_id"
    BAD_TIME = "bad_time"


class Reject(NamedTuple):
    """A record or a row that was not used, or not all of it."""

    index: int  # type: ignore[assignment]
    reason: Reason
    detail: str


@dataclass
class Rows:
    """Would-be events, as a source holds them."""

    columns: dict[str, pa.Array]  # by role; "item" is always there
    origins: NDArray[np.int64]  # each row's record or line
    fields: dict[str, str] = field(default_factory=dict)  # the name of each role's field
    lists: NDArray[np.int64] | None = None  # rows from one list of ids share a number; other rows have -1
    rejects: list[Reject] = field(default_factory=list)  # what did not even make a row
    example: object = None  # a document, whose fields a message can list


@dataclass
class Checked:
    """The usable events of some rows."""

    events: Events
    kept: NDArray[np.bool_]  # which rows they are
    lists: NDArray[np.int64] | None
    rejects: list[Reject]

    def batches(self) -> list[Batch]:
        """The events in order, with lists of ids as closed sessions."""
        events, lists = self.events, self.lists
        if not len(events) or lists is None:
            return [events] if len(events) else []
        batches: list[Batch] = []
        for start, stop in pairwise(_runs(lists < 0)):
            part = slice(start, stop)
            if lists[start] < 0:
                batches.append(Events(events.items[part], events.sessions[part], events.times[part]))
            else:
                batches.append(Sentences(events.items[part], _runs(lists[part])))
        return batches


def check(rows: Rows, mapping: Mapping) -> Checked:
    """What becomes of a row depends on that row alone."""
    items = texts_of(rows.columns["item"])
    item_lengths = lengths_of(items, mapping.placeholders)
    sessions, session_lengths = _sessions(rows, mapping)
    times = _times(rows, mapping)
    faults = {
        Reason.NO_ITEM: item_lengths == 0,
        Reason.NO_SESSION: session_lengths == 0 if rows.lists is None else (session_lengths == 0) & (rows.lists < 0),
        Reason.LONG_ID: np.maximum(item_lengths, session_lengths) > MAX_ID_BYTES,
        Reason.BAD_TIME: times == BAD_TIME,
    }
    kept, rejects = np.ones(len(items), bool), list(rows.rejects)
    for reason, faulty in faults.items():
        if faulty.any():
            found = np.flatnonzero(faulty & kept)
            details = _details(reason, rows, found)
            rejects += (Reject(at, reason, why) for at, why in zip(rows.origins[found].tolist(), details, strict=True))
            kept[found] = False
    if len(rejects) == len(rows.rejects):
        return Checked(Events(items, sessions, times), kept, rows.lists, rejects)
    events = Events(items.filter(mask := to_arrow(kept)), sessions.filter(mask), times[kept])
    return Checked(events, kept, None if rows.lists is None else rows.lists[kept], sorted(rejects))


def _sessions(rows: Rows, mapping: Mapping) -> tuple[pa.LargeStringArray, NDArray[np.int64]]:
    """Each row's session, else its user, else ""; and their lengths."""
    count = len(rows.origins)
    if "session" in rows.columns:
        sessions = texts_of(rows.columns["session"])
        lengths = lengths_of(sessions, mapping.placeholders)
        if lengths.all():
            return sessions, lengths
        sessions = pc.if_else(to_arrow(lengths > 0), sessions, EMPTY)
    else:
        lengths = np.zeros(count, np.int64)
        sessions = pa.LargeStringArray.from_buffers(
            count, pa.py_buffer(np.zeros(count + 1, np.int64)), pa.py_buffer(b"")
        )
    if "user" not in rows.columns:
        return sessions, lengths
    users = texts_of(rows.columns["user"])
    user_lengths = lengths_of(users, mapping.placeholders)
    by_user = (lengths == 0) & (user_lengths > 0)
    marked = pc.binary_join_element_wise(USER_MARK, users, EMPTY)
    return pc.if_else(to_arrow(by_user), marked, sessions), np.where(by_user, user_lengths + 1, lengths)


def _times(rows: Rows, mapping: Mapping) -> NDArray[np.int64]:
    if "time" not in rows.columns:
        return np.full(len(rows.origins), NO_TIME)
    times = times_of(rows.columns["time"], mapping)
    return with_clock(times, times_of(rows.columns["clock"], mapping)) if "clock" in rows.columns else times


def _details(reason: Reason, rows: Rows, found: NDArray[np.intp]) -> list[str]:
    if reason is Reason.BAD_TIME:
        values = rows.columns["time"].cast(pa.large_string()).take(to_arrow(found)).to_pylist()
        return [f"cannot read the time {value[:40]!r} (see --time, --time-unit and --date-order)" for value in values]
    detail = {
        Reason.NO_ITEM: "no item id (see --item)",
        Reason.NO_SESSION: "no session or user id (see --session and --user)",
        Reason.LONG_ID: f"an id is longer than {MAX_ID_BYTES} bytes",
    }[reason]
    return [detail] * len(found)


def _runs(values: NDArray[np.generic]) -> NDArray[np.int64]:
    """Where each run of equal values starts, and where the last one ends."""
    return np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [len(values)]])
