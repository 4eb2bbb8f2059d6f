"""The rows of the scratch file into which event files are copied."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from w2v_stream.events.batch import Role
from w2v_stream.events.ids import texts_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.names import IGNORED, ROLE_NAMES
from w2v_stream.events.roles import roles_or_views, rule_of
from w2v_stream.events.rows import Checked, Rows, items_and_roles, usable_texts
from w2v_stream.native.arrow import EMPTY, strings, to_arrow, to_numpy

_TEXT = pa.large_string()
SCHEMA = pa.schema(
    {"session_id": _TEXT, "item_id": _TEXT, "ts": pa.int64(), "role": pa.uint8(), "place": pa.int64()}
    | {"event": _TEXT, "user_id": _TEXT, "query": _TEXT, "dwell": pa.float64()}
)
ITEM_OR_QUERY = f"if(role = {Role.QUERY}, coalesce(nullif(query, ''), item_id), item_id)"


def scratch_batch(rows: Rows, checked: Checked, places: Any, start: int, mapping: Mapping) -> pa.RecordBatch:
    events, sessions = checked.events, checked.events.sessions
    if checked.lists is not None:  # a list of ids with no session gets a number that no other has
        serials = to_arrow(start + np.cumsum(np.diff(checked.lists, prepend=-2) != 0)).cast(_TEXT)
        named = pc.binary_join_element_wise(strings(["\x1e"])[0], serials, EMPTY)
        sessions = pc.if_else(pc.equal(sessions, EMPTY), named, sessions)
    read = {}
    if "event" in rows.columns:
        read["event"] = texts_of(rows.columns["event"])
        if "user" in rows.columns:
            read["user_id"] = usable_texts(rows.columns["user"], mapping.nobody)
    if "query" in rows.columns:  # kept apart from the item, so that neither is lost
        read["query"] = usable_texts(pc.utf8_trim_whitespace(texts_of(rows.columns["query"])), mapping.placeholders)
        read["item_id"] = usable_texts(rows.columns["item"], mapping.placeholders)
    if "dwell" in rows.columns:
        dwells = rule_of(mapping).dwells(rows.columns["dwell"])
        read["dwell"] = to_arrow(dwells, valid=np.isfinite(dwells))
    numbers = {"ts": events.times, "role": roles_or_views(events), "place": places}
    columns = {"session_id": sessions, "item_id": events.items} | {name: to_arrow(n) for name, n in numbers.items()}
    columns |= {name: column.filter(to_arrow(checked.kept)) for name, column in read.items()}
    arrays = [columns[c.name] if c.name in columns else pa.nulls(len(events), c.type) for c in SCHEMA]
    return pa.RecordBatch.from_arrays(arrays, schema=SCHEMA)


def with_plain_names(batch: pa.RecordBatch) -> pa.Table:
    """Where a setting gave an event its role, the role's name takes the place of the event's."""
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    roles = np.minimum(to_numpy(columns.pop("role")), IGNORED)
    *_, defaults = items_and_roles(columns | {"item": columns["item_id"]}, Mapping())
    changed = roles != (Role.VIEW if defaults is None else defaults)
    columns["event"] = pc.if_else(to_arrow(changed), strings(ROLE_NAMES).take(to_arrow(roles)), columns["event"])
    return pa.table(columns)
