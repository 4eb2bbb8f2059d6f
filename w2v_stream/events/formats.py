"""Rows from one file of any format. Origins are line numbers, or record numbers where there are no lines."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal, TextIO

import msgspec
import numpy as np
import pyarrow.parquet as pq

from w2v_stream.errors import InputError
from w2v_stream.events.delimited import rows_of_delimited
from w2v_stream.events.documents import rows_of_documents
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.records import MAX_RECORD_BYTES, rows_of_records
from w2v_stream.events.rows import Rows
from w2v_stream.events.tables import PIECE, columns_of, rows_of_table
from w2v_stream.events.text import blocks_of, open_text, opened, suffix_of

MAX_DOCUMENT = 1 << 25  # characters in a file that is one JSON value
_SPACED_COLUMNS = 6  # lines that all have one number of words, up to this, may be a table


def rows_of_file(path: Path, mapping: Mapping) -> Iterator[tuple[Rows, int]]:
    """Pieces of the file, each with the number of its bytes that have been read so far."""
    with opened(path) as raw:
        for rows in _rows(raw, path, mapping):
            yield rows, raw.tell()


def format_of(path: Path, mapping: Mapping) -> Literal["parquet", "delimited", "json_lines", "json"]:
    with path.open("rb") as raw:
        if raw.peek(4).startswith(b"PAR1"):
            return "parquet"
        head = open_text(raw, path, mapping.encoding).read(2 * MAX_RECORD_BYTES).lstrip()
    suffixes = {suffix.lower() for suffix in path.suffixes}
    first, _, rest = head.partition("\n")
    if not head or (suffixes & {".jsonl", ".ndjson"} and "\0" not in first and first.strip() != "["):
        return "json_lines"
    if suffixes & {".csv", ".tsv"} or "\0" in first or head[0] not in "{[":
        return "delimited"
    return "json_lines" if rest.strip() and _is_json(first) else "json"


def _rows(raw: BinaryIO, path: Path, mapping: Mapping) -> Iterator[Rows]:
    if (form := format_of(path, mapping)) == "parquet":
        return _rows_of_parquet(raw, mapping)
    read = {"delimited": rows_of_delimited, "json_lines": _rows_of_json_lines, "json": _rows_of_json}[form]
    return read(open_text(raw, path, mapping.encoding), mapping)


def _is_json(line: str) -> bool:
    try:
        msgspec.json.decode(line)
    except (ValueError, RecursionError):
        return False
    return True


def _rows_of_parquet(raw: BinaryIO, mapping: Mapping) -> Iterator[Rows]:
    file, start = pq.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False), 1
    paths = columns_of(file.schema_arrow, mapping)
    for table in file.iter_batches(PIECE, columns=list({path[0] for path in paths.values()}), use_threads=False):
        yield rows_of_table(table, mapping).renumbered(np.arange(start, start + len(table)))
        start += len(table)


def _rows_of_json_lines(text: TextIO, mapping: Mapping) -> Iterator[Rows]:
    for first_line, block in blocks_of(text):
        lines = list(map(bytes.strip, block.encode(errors="surrogateescape").split(b"\n")))
        numbers = first_line + np.flatnonzero(np.fromiter(map(len, lines), np.int64))
        yield rows_of_records(list(filter(None, lines)), mapping).renumbered(numbers)


def json_of(text: TextIO) -> Any:
    if len(whole := text.read(MAX_DOCUMENT + 1)) > MAX_DOCUMENT:
        raise InputError(f"one JSON value may have {MAX_DOCUMENT:,} characters: save it as JSON Lines")
    try:
        return msgspec.json.decode(whole)
    except (ValueError, RecursionError) as error:
        raise InputError(f"neither JSON nor JSON Lines: {error}") from None


def _rows_of_json(text: TextIO, mapping: Mapping) -> Iterator[Rows]:
    value = json_of(text)
    documents = value if isinstance(value, list) and any(isinstance(part, dict | list) for part in value) else [value]
    yield rows_of_documents(documents, mapping).renumbered(np.arange(1, len(documents) + 1))


def is_text(path: Path, mapping: Mapping) -> bool:
    """Whether a file is plainly sentences: it is named .txt, no column is named, and it is not laid out as a log."""
    if suffix_of(path) != ".txt" or mapping.model_fields_set - {"encoding", "placeholders"}:
        return False
    with opened(path) as raw:
        head = open_text(raw, path, mapping.encoding).read(1 << 16)
    lines = [line for line in map(str.strip, head.split("\n")) if line][:100]
    roles = (mapping.candidates(re.split(r"[,;|\t]", line)).keys() for line in lines[:10])
    if head.lstrip().startswith(("{", '["', "[{")) or any("item" in found and len(found) > 1 for found in roles):
        return False
    for separator in ",;|\t: ":
        for count, times in Counter(line.count(separator) for line in lines).most_common(1):
            if count and times > max(1, 0.7 * len(lines)) and (separator != " " or count < _SPACED_COLUMNS):
                return False
    return True
