"""Changes to a catalogue from a file, in any format that events come in. One bad row refuses the file."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import PrivateAttr

from w2v_stream.attributes import GAPS, column_in, table_of
from w2v_stream.errors import InputError
from w2v_stream.events.changes import (
    BadChangeError,
    Changes,
    Key,
    changes_of,
    changes_of_columns,
    changes_of_dicts,
    id_column,
    joined,
)
from w2v_stream.events.delimited import rows_of_delimited
from w2v_stream.events.formats import format_of, json_of
from w2v_stream.events.mapping import FieldPath, Mapping
from w2v_stream.events.text import blocks_of, open_text, opened

# Numbers as spreadsheets show them, by their decimal mark: $1,234.50 and 1.234,50 €.
_SHOWN = r"^-?[$€£]?\s?(0|[1-9]\d*|[1-9]\d?\d?([{group}'\s\xa0\x{{202f}}]\d\d\d)+)([{mark}]\d+)?[\s\xa0]?[$€£]?$"
_NONE = f"^(|{'|'.join(GAPS)})$"


def read_changes(path: Path, mapping: Mapping, key: Key = "item") -> Changes:
    with opened(path) as raw:
        changes = _changes(raw, path, mapping, key)
        if not len(changes):
            raise InputError(f"it lists no {key}")
        return changes


def _changes(raw: BinaryIO, path: Path, mapping: Mapping, key: Key) -> Changes:
    form = format_of(path, mapping)
    if form == "parquet":
        return changes_of(pq.ParquetFile(raw).read(), mapping, key)
    text = open_text(raw, path, mapping.encoding)
    if form == "json":
        return changes_of(json_of(text), mapping, key)
    if form == "delimited":
        return _with_plain_numbers(joined(list(_of_delimited(text, mapping, key))))
    return joined(list(_of_json_lines(text, mapping, key)))


def _of_json_lines(text: TextIO, mapping: Mapping, key: Key) -> Iterator[Changes]:
    for first, block in blocks_of(text):
        records: dict[int, Any] = {}
        try:
            for number, line in enumerate(block.split("\n"), first):
                if line.strip():
                    records[number] = msgspec.json.decode(line)
            yield changes_of_dicts(records.values(), mapping, key)
        except BadChangeError as error:
            raise InputError(f"line {list(records)[error.index]}: {error.detail}") from None
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"line {number}: {error}") from None


class _AllColumns(Mapping):
    """Has the reader of delimited events take the first line that names an id as the header, and keep every column."""

    _events: Mapping = PrivateAttr()
    _key: Key = PrivateAttr()

    def columns(self, names: Sequence[str], lists: Collection[str] = ()) -> dict[str, FieldPath]:
        field = id_column(names, self._events, self._key)
        return {"item" if at == names.index(field) else str(at): (name,) for at, name in enumerate(names)}


def _of_delimited(text: TextIO, mapping: Mapping, key: Key) -> Iterator[Changes]:
    everything = _AllColumns(placeholders=mapping.placeholders)
    everything._events, everything._key = mapping, key
    try:
        for rows in rows_of_delimited(text, everything):
            for line, _, detail in rows.rejects:
                raise InputError(f"line {line}: {detail}")
            yield changes_of_columns([(rows.fields[at], column) for at, column in rows.columns.items()], mapping, key)
    except BadChangeError as error:
        raise InputError(f"line {rows.origins[error.index]}: {error.detail}") from None
    except InputError as error:
        raise (error.__cause__ or error) from None  # a catalogue's columns cannot go by number


def _with_plain_numbers(changes: Changes) -> Changes:
    columns = {name: _plain(name, column_in(changes.attributes, name)) for name in changes.attributes.column_names}
    return Changes(changes.ids, table_of(columns, len(changes)), changes.removed)


def _plain(name: str, texts: pa.LargeStringArray) -> pa.LargeStringArray:
    """A column of nothing but formatted numbers without their formatting."""
    patterns = {mark: _SHOWN.format(mark=mark, group=group) + "|" + _NONE for mark, group in (".,", ",.")}
    marks = [
        mark for mark, pattern in patterns.items() if _all_match(texts[:100], pattern) and _all_match(texts, pattern)
    ]
    if not marks or _all_match(texts, r"^[-.\d]*$" if "." in marks else "^$"):
        return texts
    if len(marks) > 1 and not _all_match(texts, "^[^,]*$"):
        example = texts.filter(pc.match_substring(texts, ","))[0].as_py()
        raise InputError(f"in {name!r}, the comma of {example} may mark thousands or decimals: save plain numbers")
    return pc.replace_substring(pc.replace_substring_regex(texts, rf"[^-\d{marks[0]}]", ""), ",", ".")


def _all_match(texts: pa.LargeStringArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, pattern), min_count=0).as_py())
