"""CSV and its relatives. Arrow parses regular blocks; the csv module the rest, to say which lines are at fault."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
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
from w2v_stream.native.arrow import buffers_of, strings, to_arrow, to_numpy

_SEPARATORS = ("\t", ",", ";", "|", "::", " ")
_STAND_IN = "\x1f"  # for "::", since both parsers want one character
_HEAD = 100  # lines in which the header is sought
_ID_ROLES = ("item", "session", "user")
_ROUNDED = r"^\d[.,]\d+[eE]\+?\d\d?$|^\d{17,}\.0$"
MAX_COLUMNS = 2048

Places = Callable[[list[str]], dict[str, int]]  # each role's column, or an InputError if the names are no header

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


@dataclass(frozen=True)
class Layout:
    """Where a file keeps its events."""

    separator: str
    skip: int  # lines before the first event
    names: list[str]
    places: dict[str, int]  # each role's column


def rows_of_delimited(text: TextIO, mapping: Mapping) -> Iterator[Rows]:
    def places_of(names: list[str]) -> dict[str, int]:
        return {role: names.index(path[0]) for role, path in mapping.columns(names).items()}

    return rows_of_columns(text, places_of, MAX_COLUMNS, numbered=bool(mapping.item and mapping.item.isdecimal()))


def rows_of_columns(text: TextIO, places_of: Places, max_columns: int, numbered: bool = False) -> Iterator[Rows]:
    """With `numbered`, the columns are named "1", "2" and so on."""
    blocks = blocks_of(text, quote='"')
    _, first = next(blocks, (1, ""))
    layout = _layout_of(first.split("\n", _HEAD)[:_HEAD], places_of, numbered)
    if len(layout.names) > max_columns:
        raise InputError(f"there may be {max_columns:,} columns, not {len(layout.names):,}")
    floats: dict[str, bool] = {}
    top = next(filter(str.strip, first.split("\n", layout.skip + _HEAD)[layout.skip : -1]), "")
    cells = cells_of(top, "::" if layout.separator == _STAND_IN else layout.separator)
    example = None if numbered else dict(zip(layout.names, cells, strict=False))
    for line, block in chain([(layout.skip + 1, first.split("\n", layout.skip)[-1])], blocks):
        block = block.replace("::", _STAND_IN) if layout.separator == _STAND_IN else block
        rows = rows_of_block(block, line, layout)
        rows.example = example
        _refuse_rounded_times(rows)
        _restore_integers(rows, floats)
        yield rows if numbered else without_headers(rows, "item")


def rows_of_block(block: str, first_line: int, layout: Layout) -> Rows:
    rows = _parse_regular(block, first_line, layout) or _parse_by_line(block, first_line, layout)
    rows.fields = {role: layout.names[place] for role, place in layout.places.items()}
    rows.columns = {role: pc.ascii_trim_whitespace(column) for role, column in rows.columns.items()}
    return rows


def _layout_of(lines: list[str], places_of: Places, numbered: bool) -> Layout:
    """The header is the first line that names the columns of an event, under any separator."""
    if "\0" in lines[0]:
        raise InputError("this is not UTF-8 text: save a workbook as CSV, unpack an archive, or give --encoding utf-16")
    tables = {
        separator.replace("::", _STAND_IN): [cells_of(line, separator) for line in lines] for separator in _SEPARATORS
    }
    for at in range(len(lines)):
        for separator, table in tables.items():
            with suppress(InputError):
                if len(table[at]) > 1 and (separator != " " or not any(map(lines[at].__contains__, "\t,;|"))):
                    return Layout(separator, at + 1, table[at], places_of(table[at]))
    # Without one, the table is whatever gives most lines the same width.
    shapes = Counter((separator, len(row)) for separator, table in tables.items() for row in table if len(row) > 1)
    if not shapes:
        raise InputError("no table found: expected columns split by commas, semicolons, tabs, spaces, | or ::")
    (separator, width), _ = max(shapes.items(), key=lambda shape: shape[1] / (2 if shape[0][0] == " " else 1))
    at, names = max(enumerate(tables[separator]), key=lambda row: (len(row[1]) == width, sum(map(bool, row[1])) > 1))
    if numbered:
        numbers = [str(number) for number in range(1, width + 1)]
        return Layout(separator, at + bool(Mapping().candidates(names)), numbers, places_of(numbers))
    try:
        return Layout(separator, at + 1, names, places_of(names))
    except InputError as error:
        if not any(name.isdecimal() for name in names):
            raise
        raise InputError(
            f"no header: the first row is {listed(names)}; give the columns' numbers, from 1, "
            "with --item, with --session or --user, and with --time"
        ) from error


def cells_of(line: str, separator: str) -> list[str]:
    if separator == "::":
        line, separator = line.replace("::", _STAND_IN), _STAND_IN
    with suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    return []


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
            table.append(tuple([cells[place] if place < len(cells) else "" for place in layout.places.values()]))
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
            # The line that showed the fault may open a sound record. Trying those before it too would be quadratic.
            stop = max(at + 1, start + reader.line_num - 1)
            for alone in range(at, stop):
                cells = cells_of(lines[alone], layout.separator)
                yield alone, cells if len(cells) == len(layout.names) or '"' not in lines[alone] else None
            at = stop


def _refuse_rounded_times(rows: Rows) -> None:
    """A spreadsheet saves 1433220899221 as it shows it: 1.43322E+12."""
    times = rows.columns["time"][:10].to_pylist() if "time" in rows.columns else []
    if times and all(re.fullmatch(r"\d([.,]\d{1,5})?E\+\d\d", time) for time in times):
        raise InputError(f"the time {times[0]} was rounded as a number: export {rows.fields['time']!r} as text")


def _restore_integers(rows: Rows, floats: dict[str, bool]) -> None:
    """pandas writes integers with gaps as 42.0. `floats` keeps what each id column's first points showed it to be."""
    for role in _ID_ROLES:
        data = bytes(buffers_of(ids := rows.columns[role])[1]) if role in rows.columns else b""
        if b"." not in data and b"," not in data:
            continue
        if len(rounded := ids.filter(pc.match_substring_regex(ids, _ROUNDED))):
            raise InputError(
                f"the {role} id {rounded[0]} was rounded as a number: export {rows.fields[role]!r} as text"
            )
        if role not in floats:
            floats[role] = pc.all(pc.match_substring_regex(ids, r"^(-?\d+\.0|[^.]*)$")).as_py()
        if floats[role]:
            rows.columns[role] = pc.replace_substring_regex(ids, r"^(-?\d+)\.0$", r"\1")


def without_headers(rows: Rows, *roles: str) -> Rows:
    """Files joined end to end repeat their header."""
    kept = np.any([to_numpy(pc.not_equal(rows.columns[r], strings([rows.fields[r]])[0])) for r in roles], axis=0)
    if not kept.all():
        rows.columns = {name: column.filter(to_arrow(kept)) for name, column in rows.columns.items()}
        rows.origins = rows.origins[kept]
    return rows
