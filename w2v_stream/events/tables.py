"""Batches from what the library is given: tables, lists of ids and lists of events."""

import sys
import warnings
from collections import Counter, abc
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from w2v_stream.errors import InputError
from w2v_stream.events.batch import Batch, Events, Sentences
from w2v_stream.events.documents import rows_of_documents, rows_of_lists
from w2v_stream.events.ids import column_of
from w2v_stream.events.mapping import FieldPath, Mapping, listed
from w2v_stream.events.rows import Reason, Reject, Rows, check
from w2v_stream.events.time_forms import TimeForms
from w2v_stream.native.arrow import offsets_of

PIECE = 1 << 17  # events handled at a time


class SkippedEventsWarning(UserWarning):
    """Some events could not be used. The others were learnt."""


def batches_of(
    source: Any, mapping: Mapping, words: bool = False, left_out: Counter[str] | None = None
) -> Iterator[Batch]:
    """Batches from a table, a list of ids, or an iterable of lists of ids, of event dicts or of tables.

    Unusable events are skipped with a SkippedEventsWarning. If there are no others, that is an InputError.
    With `words`, plain lists of ids have no placeholders unless the mapping names some: "null" is a word.
    Ignored and short events are added to `left_out`.
    """
    if isinstance(source, Events | Sentences):
        yield source
        return
    keeps_words = words and "placeholders" not in mapping.model_fields_set
    for_lists = mapping.model_copy(update={"placeholders": ()}) if keeps_words else mapping
    # Only a table can be read again, to look further for the order of day and month.
    can_repeat = _is_table(source) and hasattr(source, "__len__")
    forms = TimeForms(mapping, lambda: (rows for _, rows in _rows_of_tables(source, mapping)) if can_repeat else ())
    used, skipped, first = 0, Counter[Reason](), None
    for start, rows in _rows_of(source, mapping):
        if isinstance(rows, Events | Sentences):
            used += len(rows)
            yield rows
            continue
        checked = check(rows, for_lists if rows.columns.keys() == {"item"} else forms.mapping_for(rows))
        used += len(checked.events)
        if checked.rejects:
            skipped.update(reject.reason for reject in checked.rejects)
            first = first or Reject(start + checked.rejects[0].index, *checked.rejects[0][1:])
        yield from checked.batches(Counter() if left_out is None else left_out)
    if first:
        counts = ", ".join(f"{count:,} {reason}" for reason, count in skipped.items())
        message = f"({counts}); the first is at index {first.index}: {first.detail}"
        if not used:
            raise InputError(f"no usable event {message}")
        warnings.warn(f"skipped {skipped.total():,} events {message}", SkippedEventsWarning, stacklevel=3)


def columns_of(schema: pa.Schema, mapping: Mapping) -> dict[str, FieldPath]:
    lists = [field.name for field in schema if hasattr(field.type, "value_field")]
    dated = [field.name for field in schema if pa.types.is_timestamp(field.type) or pa.types.is_date(field.type)]
    return mapping.columns(schema.names, lists, dated)


def rows_of_table(table: pa.RecordBatch, mapping: Mapping) -> Rows:
    """Origins are row numbers, from 0."""
    paths = columns_of(table.schema, mapping)
    columns = {role: _column(table, path) for role, path in paths.items()}
    if "nested" in columns or pa.types.is_nested(columns["item"].type):
        return rows_of_documents(table.select(list({path[0] for path in paths.values()})).to_pylist(), mapping)
    return Rows(columns, np.arange(len(table)), {role: ".".join(path) for role, path in paths.items()})


def _column(table: pa.RecordBatch, path: FieldPath) -> pa.Array:
    column = table.column(path[0])
    for name in path[1:]:
        names = column.type.names if pa.types.is_struct(column.type) else []
        if name not in names:
            raise InputError(f"no field {name!r} in column {path[0]!r}, which has {listed(names)}")
        column = column.flatten()[names.index(name)]
    return column


def _rows_of(source: Any, mapping: Mapping) -> Iterator[tuple[int, Rows | Batch]]:
    """Pieces of bounded size, each with the index at which it starts."""
    if isinstance(source, Events | Sentences):
        yield 0, source
    elif _is_table(source):
        yield from _rows_of_tables(source, mapping)
    elif isinstance(source, dict) and not all(_is_collection(value) for value in source.values()):
        yield 0, rows_of_documents([source], mapping)
    elif type(source) is list and _only_ids(source):  # already in memory, so it needs no copy
        starts = np.unique(offsets_of(source)[:-1] // PIECE, return_index=True)[1].tolist()
        for start, stop in pairwise([*starts, len(source)]):
            yield start, rows_of_lists(source[start:stop])
    elif _is_collection(source) and not isinstance(source, dict):
        yield from _rows_of_iterable(iter(source.to_pylist() if hasattr(source, "to_pylist") else source), mapping)
    else:
        wanted = "what its `collect()` gives" if hasattr(source, "collect") else "a table, lists of ids or event dicts"
        raise InputError(f"cannot learn from a {type(source).__name__}: give {wanted}")


def _rows_of_tables(source: Any, mapping: Mapping) -> Iterator[tuple[int, Rows]]:
    start = 0
    for table in _record_batches(source, mapping):
        for at in range(0, len(table), PIECE):
            yield start + at, rows_of_table(table.slice(at, PIECE), mapping)
        start += len(table)


def _rows_of_iterable(parts: Iterator[Any], mapping: Mapping) -> Iterator[tuple[int, Rows | Batch]]:
    for first in islice(parts, 1):
        everything = chain([first], parts)
        if isinstance(first, Events | Sentences) or _is_table(first):
            for table in everything:
                yield from _rows_of(table, mapping)
        elif not _is_collection(first):
            yield 0, rows_of_lists([list(everything)])
        else:
            start = 0
            while piece := _next_piece(everything):
                yield start, rows_of_lists(piece) if _only_ids(piece) else rows_of_documents(piece, mapping)
                start += len(piece)


def _next_piece(parts: Iterator[Any]) -> list[Any]:
    piece, size = [], 0
    for part in parts:
        # Copied, since a generator may fill one list again and again.
        piece.append(part.copy() if type(part) is list else _document_of(part))
        size += len(piece[-1]) + 1
        if size >= PIECE:
            break
    return piece


def _only_ids(parts: list[Any]) -> bool:
    return set(map(type, parts)) == {list} and not _is_collection(next(filter(None, parts), [None])[0])


def _document_of(part: Any) -> Any:
    return dict(part) if isinstance(part, abc.Mapping) else list(part) if _is_collection(part) else [None]


def _is_table(source: Any) -> bool:
    return hasattr(source, "__arrow_c_stream__") and (hasattr(type(source), "columns") or hasattr(source, "schema"))


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _record_batches(source: Any, mapping: Mapping) -> Iterable[pa.RecordBatch]:
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(source, pandas.DataFrame)):
        batches: Iterable[pa.RecordBatch] = pa.RecordBatchReader.from_stream(source)
        return batches
    # Column by column, since pandas lets a column mix types, and one that is not needed must not fail the rest.
    frame = source.reset_index() if any(name and name not in source for name in source.index.names) else source
    names = list(map(str, frame.columns))
    wanted = {path[0] for path in mapping.columns(names, lists=names).values()}
    wanted |= {name for name, kind in zip(names, frame.dtypes, strict=True) if kind.kind == "M"}  # may be the time
    columns = {n: _from_pandas(frame.iloc[:, i]) if n in wanted else pa.nulls(len(frame)) for i, n in enumerate(names)}
    return list(pa.table(columns).to_batches())


def _from_pandas(series: Any) -> pa.Array:
    try:
        return pa.array(series)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return column_of(series.tolist())
