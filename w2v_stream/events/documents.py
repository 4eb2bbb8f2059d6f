"""Rows from Python values or decoded JSON. A document is an event, a list of ids, or such nested in a list or event.

The work goes a field at a time over all the documents, so that the loops run in C.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import compress, repeat
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from w2v_stream.events.ids import MAX_ID_BYTES, column_of, text_of
from w2v_stream.events.mapping import FieldPath, Mapping
from w2v_stream.events.rows import Reason, Reject, Rows
from w2v_stream.native.arrow import offsets_of

MAX_NESTING = 3  # lists within a document
MAX_SPREAD = 1 << 25  # characters in a document, once each member of its lists has the fields around it


class _Flat(NamedTuple):
    values: dict[str, list[Any]]  # by role
    origins: NDArray[np.int64]
    fields: dict[str, str]
    lists: NDArray[np.int64] | None
    example: object


def rows_of_lists(lists: Sequence[Sequence[Any]]) -> Rows:
    """Each list is a closed session."""
    ids, owners = _joined(lists)
    return Rows({"item": column_of(ids)}, owners, lists=owners)


def rows_of_documents(documents: list[Any], mapping: Mapping) -> Rows:
    """Each document is read by its own field names, whatever the others hold. Origins are places in `documents`."""
    flat = _flatten(documents, mapping, 0)
    huge = _huge(flat)
    if huge:
        flat = _without(flat, np.isin(flat.origins, huge))
    columns = {
        role: column_of(values, _time_text if role == "time" else text_of) for role, values in flat.values.items()
    }
    detail = f"its events, each with the fields around it, are longer than {MAX_SPREAD:,} characters"
    rejects = [Reject(at, Reason.TOO_LARGE, detail) for at in huge]
    return Rows(columns, flat.origins, flat.fields, flat.lists, rejects, flat.example)


def field_names(document: object, depth: int = 3) -> Iterator[str]:
    """The dotted names in a document, for a message."""
    for name, value in document.items() if isinstance(document, dict) and depth else ():
        yield from [f"{name}.{inner}" for inner in field_names(value, depth - 1)] or [name]


def _time_text(value: object) -> str:
    """A time that is there must not pass for none, as an id that is no text does."""
    if isinstance(value, dict | list):
        return "{...}" if isinstance(value, dict) else "[...]"
    return str(value) if isinstance(value, float | bool) else text_of(value)


def _huge(flat: _Flat) -> list[int]:
    """The documents in which a long list repeats long fields. So far the rows only point to those."""
    if flat.lists is None:
        return []
    sizes = np.bincount(flat.origins)

    def characters(document: int) -> int:
        rows = slice(*flat.origins.searchsorted([document, document + 1]))
        return sum(len(value) for values in flat.values.values() for value in values[rows] if type(value) is str)

    suspects = np.flatnonzero(sizes * len(flat.values) * (MAX_ID_BYTES + 1) > MAX_SPREAD).tolist()
    return [document for document in suspects if characters(document) > MAX_SPREAD]


def _without(flat: _Flat, dropped: NDArray[np.bool_]) -> _Flat:
    values = {role: list(compress(column, (~dropped).tolist())) for role, column in flat.values.items()}
    lists = None if flat.lists is None else flat.lists[~dropped]
    return flat._replace(values=values, origins=flat.origins[~dropped], lists=lists)


def _flatten(documents: list[Any], mapping: Mapping, depth: int) -> _Flat:
    kinds = set(map(type, documents))
    empty: dict[str, Any] = {}
    events = documents if kinds == {dict} else [part if isinstance(part, dict) else empty for part in documents]
    candidates = mapping.candidates(set().union(*events))
    values = {role: _values(events, role, paths, mapping) for role, paths in candidates.items()}
    fields = {role: ".".join(paths[0]) for role, paths in candidates.items()}
    items = values.get("item") or [None] * len(events)
    if nested := values.pop("nested", None):
        items = [
            inner if item is None and type(inner) is list else item for item, inner in zip(items, nested, strict=True)
        ]
    if list in kinds or (depth and kinds != {dict}):  # inside a list, a plain value is an id
        items = [
            part if type(part) is list or (depth and event is empty) else item
            for part, event, item in zip(documents, events, items, strict=True)
        ]
    flat = _Flat(values | {"item": items}, np.arange(len(events)), fields, None, events[0] if events else None)
    return _spread(flat, mapping, depth) if depth < MAX_NESTING and list in set(map(type, items)) else flat


def _spread(outer: _Flat, mapping: Mapping, depth: int) -> _Flat:
    """Where an item is a list, a row for each of its members, which inherit the fields that they lack."""
    items = outer.values.pop("item")
    members, owners = _joined(
        [item if type(item) is list else [None if isinstance(item, dict) else item] for item in items]
    )
    closed = np.array([type(item) is list for item in items])
    inner = _Flat({"item": members}, np.arange(len(members)), {}, None, outer.example)
    if any(issubclass(kind, dict | list) for kind in set(map(type, members))):
        closed[owners[np.array([isinstance(member, dict | list) for member in members])]] = False
        inner = _flatten(members, mapping, depth + 1)
    owners = owners[inner.origins]
    for role, values in outer.values.items():
        # What is too long stays too long, but costs little when every member repeats it.
        cut = (str(v)[: MAX_ID_BYTES + 1] if type(v) is str or (type(v) is int and abs(v) >> 64) else v for v in values)
        inherited = np.fromiter(cut, object, len(values))[owners].tolist()
        own = inner.values.get(role)
        inner.values[role] = [b if a is None else a for a, b in zip(own, inherited, strict=True)] if own else inherited
    lists = np.where(closed[owners], owners, -1)
    if inner.lists is not None:
        lists = np.where(inner.lists < 0, lists, inner.lists + len(items))
    return _Flat(inner.values, owners, outer.fields | inner.fields, lists, inner.example)


def _joined(lists: Sequence[Sequence[Any]]) -> tuple[list[Any], NDArray[np.int64]]:
    """All the members, and the number of each one's list."""
    return reduce(iadd, lists, []), np.repeat(np.arange(len(lists)), np.diff(offsets_of(lists)))


def _values(events: list[dict[str, Any]], role: str, paths: list[FieldPath], mapping: Mapping) -> list[Any]:
    """For each event, the value of the best field that has one."""
    values = _at(events, paths[0])
    if len(paths) == 1 or None not in values:
        return values
    if len(paths) > 8:  # too many spellings to try each on every event
        return [_values([e], role, mapping.candidates(e).get(role, paths)[:8], mapping)[0] for e in events]
    others = _values(events, role, paths[1:], mapping)
    return [other if value is None else value for value, other in zip(values, others, strict=True)]


def _at(events: list[dict[str, Any]], path: FieldPath) -> list[Any]:
    values = list(map(dict.get, events, repeat(path[0])))
    for name in path[1:]:
        values = [value.get(name) if isinstance(value, dict) else None for value in values]
    return values
