"""Rows from Python values or decoded JSON. A document is an event, a list of ids, or events or ids nested in either."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import repeat
from operator import iadd
from typing import Any

import numpy as np

from w2v_stream.events.arrays import offsets_of, to_arrow
from w2v_stream.events.ids import MAX_ID_BYTES, column_of
from w2v_stream.events.mapping import FieldPath, Mapping
from w2v_stream.events.rows import Rows

Event = dict[str, Any]


def rows_of_lists(lists: Sequence[Sequence[Any]]) -> Rows:
    """Each list is a closed session."""
    numbers = np.repeat(np.arange(len(lists)), np.diff(offsets_of(lists)))
    return Rows({"item": column_of(reduce(iadd, lists, []))}, numbers, lists=numbers)


def rows_of_documents(documents: list[Any], mapping: Mapping) -> Rows:
    """Each document is read by its own field names, whatever the others hold. Origins are places in `documents`."""
    events, origins = documents, np.arange(len(documents))
    names = set().union(*documents) if set(map(type, documents)) == {dict} else None
    if names is None or "nested" in mapping.candidates(names):
        nested = {path[0] for path in mapping.candidates(_names(documents)).get("nested", ())}
        parts = [[d] if type(d) is dict and nested.isdisjoint(d) else _events_in(d, mapping) for d in documents]
        events, origins = reduce(iadd, parts, []), np.repeat(origins, np.diff(offsets_of(parts)))
        names = _names(events)
    candidates = {role: paths for role, paths in mapping.candidates(names).items() if role != "nested"}
    values = {role: _values(events, role, paths, mapping) for role, paths in candidates.items()}
    fields = {role: ".".join(paths[0]) for role, paths in candidates.items()}
    items = values.pop("item", None) or [None] * len(events)
    if list not in set(map(type, items)):
        columns = {role: column_of(column) for role, column in values.items()}
        return Rows({"item": column_of(items), **columns}, origins, fields, example=events[:1])
    rows = rows_of_lists([item if type(item) is list else [item] for item in items])
    owners, closed = rows.origins, np.array([type(item) is list for item in items])
    # Cut, since a list repeats its owner's fields for every id.
    rows.columns |= {role: _short(column).take(to_arrow(owners)) for role, column in values.items()}
    return Rows(rows.columns, origins[owners], fields, np.where(closed[owners], owners, -1))


def field_names(document: Any, depth: int = 3) -> Iterator[str]:
    """The dotted names in a document, for a message."""
    if isinstance(document, list) and document and depth:
        yield from field_names(document[0], depth - 1)
    for name, value in document.items() if isinstance(document, dict) and depth else ():
        inner = list(field_names(value, depth - 1))
        yield from inner if isinstance(value, list) and inner else [f"{name}.{part}" for part in inner] or [str(name)]


def _names(documents: list[Any]) -> set[str]:
    return set().union(*(document for document in documents if type(document) is dict))


def _events_in(document: Any, mapping: Mapping) -> list[Event]:
    """Nested events inherit the fields around them. Lists of ids become the item of one event."""
    outer: Event = {}
    if isinstance(document, dict):
        found = mapping.candidates(document)
        inner = _first(document, found.get("nested", []))
        if not isinstance(inner, list) or _first(document, found.get("item", [])) is not None:
            return [dict(document)]
        roots = (path[0] for role, paths in found.items() if role != "nested" for path in paths[:4])
        outer = {name: _cut(document[name]) for name in roots}
        document = inner
    if not isinstance(document, list | tuple):
        return [{}]
    if dict not in set(map(type, document)):
        return [outer | {mapping.item or "item_id": list(document)}]
    return [outer | part if type(part) is dict else {} for part in document]


def _values(events: list[Event], role: str, paths: list[FieldPath], mapping: Mapping) -> list[Any]:
    """For each event, the value of the best field that has one."""
    outer, *inner = paths[0]
    values = list(map(dict.get, events, repeat(outer)))
    for name in inner:
        values = [_cut(value.get(name)) if type(value) is dict else None for value in values]
    if len(paths) > 1 and None in values:
        return [
            _first(event, paths if len(paths) < 8 else mapping.candidates(event).get(role, [])) if v is None else v
            for event, v in zip(events, values, strict=True)
        ]
    return values


def _first(event: Event, paths: list[FieldPath]) -> Any:
    for path in paths:
        value: Any = event
        for name in path:
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None:
            return _cut(value)
    return None


def _cut(value: Any) -> Any:
    """Text that is too long stays too long, but costs little when every nested event repeats it."""
    return value[: MAX_ID_BYTES + 1] if type(value) is str else value


def _short(values: list[Any]) -> Any:
    return column_of(list(map(_cut, values)))
