"""CSV and its relatives. Arrow parses regular blocks; the csv module the rest, to say which lines are at fault."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from w2v_stream.errors import InputError
from w2v_stream.events.mapping import Mapping, listed
from w2v_stream.events.records import MAX_RECORD_BYTES
from w2v_stream.events.rows import Reason, Reject, Rows
from w2v_stream.events.text import blocks_of
from w2v_stream.native.arrow import strings, to_arrow, to_numpy

_SEPARATORS = ("\t", ",", ";", "|", "::", " ")
_STAND_IN = "\x1f"  # for "::", since both parsers want one character
_HEAD = 100  # lines in which the header is sought
_ID_ROLES = ("item", "session", "user")


@dataclass(frozen=True)
class Layout:
    """Where a file keeps its events."""

    separator: str
    skip: int  # lines before the first event
    names: list[str]
    places: dict[str, int]  # each role's column


def rows_of_delimited(text: TextIO, mapping: Mapping) -> Iterator[Rows]:
    blocks = blocks_of(text, quote='"')
    _, first = next(blocks, (1, ""))
    layout = _layout_of(first.split("\n", _HEAD)[:_HEAD], mapping)
    floats = None
    for line, block in chain([(layout.skip + 1, first.split("\n", layout.skip)[-1])], blocks):
        block = block.replace("::", _STAND_IN) if layout.separator == _STAND_IN else block
        rows = _parse_regular(block, line, layout) or _parse_by_line(block, line, layout)
        rows.fields = {role: layout.names[place] for role, place in layout.places.items()}
        rows.columns = {role: pc.ascii_trim_whitespace(column) for role, column in rows.columns.items()}
        floats = _float_roles(rows, mapping) if floats is None else floats
        for role in floats:
            rows.columns[role] = pc.replace_substring_regex(rows.columns[role], r"^(\d+)\.0$", r"\1")
        yield rows if mapping.item and mapping.item.isdecimal() else _without_headers(rows)


def _layout_of(lines: list[str], mapping: Mapping) -> Layout:
    """The header is the first line that names the columns of an event, under any separator."""
    if "\0" in lines[0]:
        raise InputError("this is not UTF-8 text: save a workbook as CSV, or give --encoding, such as utf-16")
    tables = {
        separator.replace("::", _STAND_IN): [_cells(line, separator) for line in lines] for separator in _SEPARATORS
    }
    for at in range(len(lines)):
        for separator, table in tables.items():
            with suppress(InputError):
                if len(table[at]) > 1 and (separator != " " or not any(map(lines[at].__contains__, "\t,;|"))):
                    return Layout(separator, at + 1, table[at], _places(table[at], mapping))
    # Without one, the table is whatever gives most lines the same width.
    shapes = Counter((separator, len(row)) for separator, table in tables.items() for row in table if len(row) > 1)
    if not shapes:
        raise InputError("no table found: expected columns split by commas, semicolons, tabs, spaces, | or ::")
    (separator, width), _ = max(shapes.items(), key=lambda shape: shape[1] / (2 if shape[0][0] == " " else 1))
    at, names = max(enumerate(tables[separator]), key=lambda row: (len(row[1]) == width, sum(map(bool, row[1])) > 1))
    if mapping.item and mapping.item.isdecimal():
        numbers = [str(number) for number in range(1, width + 1)]
        return Layout(separator, at + bool(Mapping().candidates(names)), numbers, _places(numbers, mapping))
    try:
        return Layout(separator, at + 1, names, _places(names, mapping))
    except InputError as error:
        if not any(name.isdecimal() for name in names):
            raise
        raise InputError(
            f"no header: the first row is {listed(names)}; give the columns' numbers, from 1, "
            "with --item, with --session or --user, and with --time"
        ) from error


def _cells(line: str, separator: str) -> list[str]:
    if separator == "::":
        line, separator = line.replace("::", _STAND_IN), _STAND_IN
    with suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    return []


def _places(names: list[str], mapping: Mapping) -> dict[str, int]:
    return {role: names.index(path[0]) for role, path in mapping.columns(names).items()}


def _parse_regular(block: str, line: int, layout: Layout) -> Rows | None:
    """None unless each line is one row of the header's width."""
    separator, names = layout.separator, [str(place) for place in range(len(layout.names))]
    if f"\n{separator * (len(names) - 1)}\n" in f"\n{block}" or f'{separator} "' in block:
        return None
    wanted = {names[place]: pa.large_string() for place in layout.places.values()}
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(block.encode(errors="surrogateescape")),
            arrow_csv.ReadOptions(column_names=names, use_threads=False),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=wanted, include_columns=list(wanted)),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != block.count("\n"):
        return None
    columns = {role: table[names[place]].combine_chunks() for role, place in layout.places.items()}
    return Rows(columns, np.arange(line, line + len(table)))


def _parse_by_line(block: str, first_line: int, layout: Layout) -> Rows:
    width, lines = len(layout.names), [f"{line}\n" for line in block.split("\n")[:-1]]
    table, origins, rejects = [], [], []
    for at, cells in _records(lines, layout):
        if len(lines[at]) > MAX_RECORD_BYTES:
            rejects.append(Reject(first_line + at, Reason.TOO_LARGE, f"longer than {MAX_RECORD_BYTES:,} characters"))
        elif cells is None or "".join(cells[width:]).strip():
            detail = "a quote is not closed" if cells is None else f"{len(cells)} cells for {width} columns"
            rejects.append(Reject(first_line + at, Reason.MALFORMED, detail))
        elif "".join(cells).strip():
            cells += [""] * (width - len(cells))
            table.append(tuple([cells[place] for place in layout.places.values()]))
            origins.append(first_line + at)
    try:
        columns = {role: strings([row[at] for row in table]) for at, role in enumerate(layout.places)}
    except UnicodeEncodeError:
        raise InputError("this is not UTF-8 text: give --encoding, such as cp1252") from None
    return Rows(columns, np.array(origins, np.int64), rejects=rejects)


def _records(lines: list[str], layout: Layout) -> Iterator[tuple[int, list[str] | None]]:
    """Each record's first line and cells. A stray quote costs its own line at most, not those that follow."""
    at = 0
    while at < len(lines):
        start, rest = at, map(lines.__getitem__, range(at, len(lines)))
        reader = csv.reader(rest, delimiter=layout.separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield at, cells
                at = start + reader.line_num
        except csv.Error:
            cells = _cells(lines[at], layout.separator)
            yield at, cells if len(cells) == len(layout.names) else None
            at += 1


def _float_roles(rows: Rows, mapping: Mapping) -> list[str]:
    """The id columns that were written from floats, as pandas writes integers with gaps."""
    roles = []
    for role in _ID_ROLES:
        ids = set(rows.columns[role][:10_000].to_pylist() if role in rows.columns else ()) - {"", *mapping.placeholders}
        if damaged := next(filter(re.compile(r"\d[.,]\d+[eE]\+\d\d").fullmatch, ids), None):
            raise InputError(f"the {role} id {damaged} was rounded as a number: export {rows.fields[role]!r} as text")
        if any("." in text for text in ids) and all(map(re.compile(r"\d+\.0|[^.]*").fullmatch, ids)):
            roles.append(role)
    return roles


def _without_headers(rows: Rows) -> Rows:
    """Files joined end to end repeat their header."""
    kept = to_numpy(pc.not_equal(rows.columns["item"], strings([rows.fields["item"]])[0]))
    if not kept.all():
        rows.columns = {role: column.filter(to_arrow(kept)) for role, column in rows.columns.items()}
        rows.origins = rows.origins[kept]
    return rows
