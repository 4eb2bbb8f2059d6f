"""The step that every source shares: from columns as they came to usable events and the reasons for the rest."""

from collections import Counter
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from w2v_stream.events.batch import NO_TIME, Batch, Events, Role, Sentences
from w2v_stream.events.ids import MAX_ID_BYTES, lengths_of, texts_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.names import IGNORED
from w2v_stream.events.roles import Roles, rule_of, to_learn
from w2v_stream.events.times import BAD_TIME, times_of, with_clock
from w2v_stream.native.arrow import EMPTY, buffers_of, strings, to_arrow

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

    def renumbered(self, origins: NDArray[np.int64]) -> "Rows":
        """With origin n, of a row or a reject, as `origins[n]`."""
        rejects = [reject._replace(index=int(origins[reject.index])) for reject in self.rejects]
        return replace(self, origins=origins[self.origins], rejects=rejects)


@dataclass
class Checked:
    """The usable events of some rows, the ignored and the short ones still among them."""

    events: Events
    kept: NDArray[np.bool_]  # which rows they are
    lists: NDArray[np.int64] | None
    rejects: list[Reject]

    def batches(self, left_out: Counter[str]) -> list[Batch]:
        """The events to learn in order, with lists of ids as closed sessions. The others are added to `left_out`."""
        events, lists = to_learn(self.events, left_out), self.lists
        if lists is not None and self.events.roles is not None:
            lists = lists[self.events.roles < IGNORED]
        if not len(events) or lists is None:
            return [events] if len(events) else []
        batches: list[Batch] = []
        for start, stop in pairwise(_runs(lists < 0)):
            part = slice(start, stop)
            if lists[start] < 0:
                batches.append(events[part])
            else:
                batches.append(Sentences(events.items[part], _runs(lists[part])))
        return batches


def check(rows: Rows, mapping: Mapping) -> Checked:
    """What becomes of a row depends on that row alone."""
    items, item_lengths, roles = items_and_roles(rows.columns, mapping)
    sessions, session_lengths = _sessions(rows, mapping)
    times, lists = _times(rows, mapping), rows.lists
    no_item, no_session = item_lengths == 0, session_lengths == 0
    if lists is not None:
        if roles is not None:  # a closed session has no roles, which only a basket with no session can do without
            lists = np.where((roles == Role.VIEW) | ((roles == Role.CONVERSION) & no_session), lists, -1)
        no_session &= lists < 0
    if roles is not None:
        no_item, no_session = no_item & (roles < IGNORED), no_session & (roles < IGNORED)
    faults = {
        Reason.NO_ITEM: no_item,
        Reason.NO_SESSION: no_session,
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
    events = Events(items, sessions, times, roles, _users(rows, roles, mapping))
    if len(rejects) == len(rows.rejects):
        return Checked(events, kept, lists, rejects)
    return Checked(events[kept], kept, None if lists is None else lists[kept], sorted(rejects))


def items_and_roles(
    columns: dict[str, pa.Array], mapping: Mapping
) -> tuple[pa.LargeStringArray, NDArray[np.int64], Roles | None]:
    """Each row's item, or its query if it is a search; their lengths; and the roles, unless all are views."""
    items = texts_of(columns["item"])
    lengths = lengths_of(items, mapping.placeholders)
    if "query" not in columns:
        return items, lengths, rule_of(mapping).roles(columns, None)
    queries = pc.utf8_trim_whitespace(texts_of(columns["query"]))
    query_lengths = lengths_of(queries, mapping.placeholders)
    roles = rule_of(mapping).roles(columns, (lengths == 0) & (query_lengths > 0))
    if roles is None:
        return items, lengths, None
    asked = (roles == Role.QUERY.value) & (query_lengths > 0)
    return pc.if_else(to_arrow(asked), queries, items), np.where(asked, query_lengths, lengths), roles


def usable_texts(column: pa.Array, placeholders: tuple[str, ...]) -> pa.LargeStringArray:
    """A column as text, with "" for a placeholder and for what is too long."""
    texts = texts_of(column)
    lengths = lengths_of(texts, placeholders)
    usable = (lengths > 0) & (lengths <= MAX_ID_BYTES)
    return texts if usable.all() else pc.if_else(to_arrow(usable), texts, EMPTY)


def _users(rows: Rows, roles: Roles | None, mapping: Mapping) -> pa.LargeStringArray | None:
    """Only those of conversions and rejections are read, which are few in most logs."""
    if roles is None or "user" not in rows.columns:
        return None
    needed = np.flatnonzero((roles == Role.CONVERSION.value) | (roles == Role.REJECTION.value))
    if not len(needed):
        return None
    column = rows.columns["user"]
    column = texts_of(column) if column.type == pa.string_view() else column  # Arrow cannot take from views
    offsets, data = buffers_of(usable_texts(column.take(to_arrow(needed)), mapping.nobody))
    spread = offsets.repeat(np.diff(needed, prepend=-1, append=len(roles)))
    return pa.LargeStringArray.from_buffers(len(roles), pa.py_buffer(spread), pa.py_buffer(data))


def _sessions(rows: Rows, mapping: Mapping) -> tuple[pa.LargeStringArray, NDArray[np.int64]]:
    """Each row's session, else its user, else ""; and their lengths."""
    count = len(rows.origins)
    if "session" in rows.columns:
        sessions = texts_of(rows.columns["session"])
        lengths = lengths_of(sessions, mapping.nobody)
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
    user_lengths = lengths_of(users, mapping.nobody)
    by_user = (lengths == 0) & (user_lengths > 0)
    marked = pc.binary_join_element_wise(USER_MARK, users, EMPTY)
    return pc.if_else(to_arrow(by_user), marked, sessions), np.where(by_user, user_lengths + 1, lengths)


def _times(rows: Rows, mapping: Mapping) -> NDArray[np.int64]:
    if "time" not in rows.columns:
        return np.full(len(rows.origins), NO_TIME)
    times = times_of(rows.columns["time"], mapping)
    return with_clock(times, rows.columns["clock"], mapping) if "clock" in rows.columns else times


def _details(reason: Reason, rows: Rows, found: NDArray[np.intp]) -> list[str]:
    if reason is Reason.BAD_TIME:
        roles = [role for role in ("time", "clock") if role in rows.columns]
        columns = [rows.columns[role].cast(pa.large_string()).take(to_arrow(found)).to_pylist() for role in roles]
        values = (" ".join(filter(None, parts)) for parts in zip(*columns, strict=True))
        flags = ", ".join(f"--{role}" for role in roles)
        return [f"cannot read the time {value[:40]!r} (see {flags}, --time-unit and --date-order)" for value in values]
    detail = {
        Reason.NO_ITEM: "no item id (see --item)",
        Reason.NO_SESSION: "no session or user id (see --session and --user)",
        Reason.LONG_ID: f"an id is longer than {MAX_ID_BYTES} bytes",
    }[reason]
    return [detail] * len(found)


def _runs(values: NDArray[np.generic]) -> NDArray[np.int64]:
    """Where each run of equal values starts, and where the last one ends."""
    return np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [len(values)]])
