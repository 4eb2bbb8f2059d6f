"""Changes to a catalogue from a file, in any format that events come in. One bad row refuses the file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from w2v_stream.attributes import GAPS, MAX_ATTRIBUTES, column_in, table_of
from w2v_stream.errors import InputError
from w2v_stream.events.changes import (
    DEGREES,
    BadChangeError,
    Changes,
    Key,
    changes_of,
    changes_of_columns,
    changes_of_dicts,
    id_column,
    joined,
)
from w2v_stream.events.delimited import rows_of_columns
from w2v_stream.events.formats import format_of, json_of
from w2v_stream.events.mapping import Mapping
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


def _of_delimited(text: TextIO, mapping: Mapping, key: Key) -> Iterator[Changes]:
    def places_of(names: list[str]) -> dict[str, int]:
        """The header is the first line that names an id. Every column is kept."""
        place = names.index(id_column(names, mapping, key))
        return {"item" if at == place else str(at): at for at in range(len(names))}

    try:
        for rows in rows_of_columns(text, places_of, 1 + MAX_ATTRIBUTES):
            for line, _, detail in rows.rejects:
                raise InputError(f"line {line}: {detail}")
            yield changes_of_columns([(rows.fields[at], column) for at, column in rows.columns.items()], mapping, key)
    except BadChangeError as error:
        raise InputError(f"line {rows.origins[error.index]}: {error.detail}") from None
    except InputError as error:
        raise (error.__cause__ or error) from None  # a catalogue's columns cannot go by number


def _with_plain_numbers(changes: Changes) -> Changes:
    """Columns of nothing but formatted numbers lose their formatting. One that shows its decimal mark tells others'."""
    columns = {name: column_in(changes.attributes, name) for name in changes.attributes.column_names}
    marks = {name: _marks_of(texts) for name, texts in columns.items() if name not in DEGREES}
    shown = {mark for mark in marks.values() if len(mark) == 1}
    for name, possible in marks.items():
        texts, mark = columns[name], min(shown) if len(possible) > 1 and len(shown) == 1 else possible
        if len(mark) > 1 and not _all_match(texts, "^[^,]*$"):
            example = texts.filter(pc.match_substring(texts, ","))[0].as_py()
            raise InputError(f"in {name!r}, the comma of {example} may mark thousands or decimals: save plain numbers")
        if mark and not _all_match(texts, r"^[-.\d]*$" if "." in mark else r"^[-\d]*$"):
            digits = pc.replace_substring_regex(texts, rf"[^-\d{mark[0]}]", "")
            columns[name] = pc.replace_substring(digits, ",", ".")
    return Changes(changes.ids, table_of(columns, len(changes)), changes.removed)


def _marks_of(texts: pa.LargeStringArray) -> str:
    """The decimal marks under which all of a column is numbers."""
    patterns = {mark: _SHOWN.format(mark=mark, group=group) + "|" + _NONE for mark, group in (".,", ",.")}
    return "".join(mark for mark, form in patterns.items() if _all_match(texts[:100], form) and _all_match(texts, form))


def _all_match(texts: pa.LargeStringArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, pattern), min_count=0).as_py())
