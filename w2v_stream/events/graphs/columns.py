"""The source, target and weight columns of an edge list, from a file, a table or tuples."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from w2v_stream.errors import InputError
from w2v_stream.events.delimited import Layout, _cells, _parse_by_line, _parse_regular
from w2v_stream.events.graphs.settings import GraphSettings
from w2v_stream.events.ids import column_of
from w2v_stream.events.mapping import listed, plain_name
from w2v_stream.events.rows import Rows
from w2v_stream.events.tables import PIECE
from w2v_stream.events.text import blocks_of, open_text
from w2v_stream.native.arrow import strings, to_arrow, to_numpy

log = logging.getLogger(__name__)

_NODE = "(node|vertex)?(id)?"
_NAMES = {  # as `plain_name` gives them
    "source": re.compile(rf"{_NODE}(source|src|from|start|origin|head|parent|follower){_NODE}|u|(node|id)+[1a]"),
    "target": re.compile(rf"{_NODE}(target|dst|dest(ination)?|to|end|tail|child|followee){_NODE}|v|(node|id)+[2b]"),
    "weight": re.compile(r"(edge)?weights?|w|wt|value|count|strength|score"),
}
_HEAD = 1000  # lines that tell the layout
_COMMENT = re.compile(r"^[ \t]*[#%].*", re.MULTILINE)
_SPACED_COMMENT = re.compile(r"^[ \t]*[#%](?!\w).*", re.MULTILINE)  # which leaves #hashtags
_NETWORKX = re.compile(r"(?<=[ \t,])\{(?:.*?'weight': (?:np\.\w+\()?([^,})]+))?.*\}$", re.MULTILINE)
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_GAPS = ("", "nan", "na", "null", "none", "inf")
_TIME = re.compile(r"\d{9,}(\.\d*)?")


def rows_of_edge_file(raw: BinaryIO, path: Path, settings: GraphSettings, encoding: str) -> Iterator[Rows]:
    if raw.peek(4).startswith(b"PAR1"):  # type: ignore[attr-defined]
        file = pq.ParquetFile(raw)
        return _rows_of_batches(file.iter_batches(PIECE), file.schema_arrow.names, settings)
    return _rows_of_text(open_text(raw, path, encoding), settings)


def rows_of_edges(edges: Any, settings: GraphSettings) -> Iterator[Rows]:
    """Of a table, or of pairs or triples."""
    if hasattr(edges, "__arrow_c_stream__"):
        reader = pa.RecordBatchReader.from_stream(edges)
        yield from _rows_of_batches(reader, reader.schema.names, settings)
        return
    start, width, edges = 1, 0, iter(edges)
    while piece := list(islice(edges, PIECE)):
        for number, edge in enumerate(piece, start):
            size = len(edge) if isinstance(edge, tuple | list | np.ndarray) else 0
            if size < 2 or size != (width := width or size):
                raise InputError(f"row {number}: edges must be all (source, target) or all (source, target, weight)")
        places = _places([], width, settings)
        columns = {role: column_of([edge[places[role]] for edge in piece]) for role in ("source", "target")}
        if "weight" in places:
            columns["weight"] = strings([str(edge[places["weight"]]) for edge in piece])
        yield Rows(columns, np.arange(start, start := start + len(piece)))


def _rows_of_batches(batches: Iterable[pa.RecordBatch], names: list[str], settings: GraphSettings) -> Iterator[Rows]:
    start, places = 1, _places(names, len(names), settings)
    for batch in batches:
        columns = {role: batch.column(place) for role, place in places.items()}
        yield Rows(columns, np.arange(start, start := start + len(batch)))


def _rows_of_text(text: TextIO, settings: GraphSettings) -> Iterator[Rows]:
    blocks = ((line, _NETWORKX.sub(_weight_in, block) if "}\n" in block else block) for line, block in blocks_of(text))
    _, first = next(blocks, (1, ""))
    if "\0" in first:
        raise InputError("this is not UTF-8 text: save a workbook as CSV, or give --encoding, such as utf-16")
    comment = _SPACED_COMMENT if re.search(r"[^\s#%][\t,;| ]#\w", _SPACED_COMMENT.sub("", first)) else _COMMENT
    layout = _layout_of(comment.sub("", first).split("\n", _HEAD)[:_HEAD], settings)
    for line, block in chain([(layout.skip + 1, first.split("\n", layout.skip)[-1])], blocks):
        block = comment.sub("", block) if "#" in block or "%" in block else block
        block = block.replace("\t", " ") if layout.separator == " " else block
        rows = _parse_regular(block, line, layout) or _parse_by_line(block, line, layout)
        rows.columns = {role: pc.ascii_trim_whitespace(column) for role, column in rows.columns.items()}
        rows.fields = {role: layout.names[place] for role, place in layout.places.items()}
        yield _without_headers(rows) if any(layout.names) else rows


def _weight_in(attributes: re.Match[str]) -> str:
    """NetworkX ends a line with a dict, and takes a weight that it lacks as 1."""
    return attributes[1] or "1"


def _layout_of(lines: list[str], settings: GraphSettings) -> Layout:
    separator = _separator_of([line for line in lines if line.strip()])
    lines = [" ".join(line.split()) for line in lines] if separator == " " else lines
    table = {at: cells for at, line in enumerate(lines) if any(cells := _cells(line, separator))}
    starts = [at for at, cells in table.items() if sum(map(bool, cells)) > 1]
    if not starts:
        raise InputError("no edge found: expected two ids a line, split by spaces, a tab, a comma, a semicolon or |")
    first, *others = (table[at] for at in starts)
    if _is_header(first, others, settings):  # what stands above it is a title
        return Layout(separator, starts[0] + 1, first, _places(first, len(first), settings))
    width = max(at for at, cell in enumerate(first, 1) if cell)
    if width == 3 and settings.weight is None and all(_TIME.fullmatch(row[-1]) for row in [first, *others]):
        raise InputError('the third column may hold times: leave it out with --weight "", or use it with --weight 3')
    return Layout(separator, min(table), [""] * width, _places([], width, settings))


def _separator_of(lines: list[str]) -> str:
    separator = next((mark for mark in "\t;|," if 2 * sum(mark in line for line in lines) > len(lines)), " ")
    mixes_spaces = not all("\t" in line for line in lines) and len({len(line.split()) for line in lines}) == 1
    return " " if separator == "\t" and mixes_spaces else separator


def _is_header(first: list[str], others: list[list[str]], settings: GraphSettings) -> bool:
    """It has names that are given or known and are no node's, or words above columns of numbers."""
    given = [name for name in (settings.source, settings.target, settings.weight) if name and not name.isdecimal()]
    others = [row for row in others if row != first]
    nodes = {cell for row in others for cell in row}
    known = {role for role, names in _NAMES.items() for cell in set(first) - nodes if names.fullmatch(plain_name(cell))}
    numeric = [
        at for at in range(len(first)) if others and all(_NUMBER.fullmatch("".join(row[at : at + 1])) for row in others)
    ]
    has_words = not any(map(_NUMBER.fullmatch, first)) and any(plain_name(first[at]) not in _GAPS for at in numeric)
    return bool(given) or len(known) > 1 or has_words


def _places(names: Sequence[str], width: int, settings: GraphSettings) -> dict[str, int]:
    """Each role's column. `names` is empty where there is no header."""
    plain, places = list(map(plain_name, names)), {}
    for role, known in _NAMES.items():
        given = getattr(settings, role)
        if given is None and (found := [at for at, name in enumerate(plain) if known.fullmatch(name)]):
            places[role] = found[0]
        elif given and plain_name(given) in plain:
            places[role] = plain.index(plain_name(given))
        elif given and given.isdecimal() and 1 <= int(given) <= width:
            places[role] = int(given) - 1
        elif given:
            raise InputError(f"no column {given!r} for --{role} among {listed(names) if names else f'the {width}'}")
    free = [at for at in range(width) if at not in places.values() and (not names or plain[at])]
    ends = [role for role in ("source", "target") if role not in places]
    if len(free) < len(ends) or len(set(places.values())) < len(places):
        raise InputError("an edge needs one column for its source and another for its target")
    if ends and names and len(free) > len(ends) + ("weight" not in places):
        raise InputError(f"name the nodes' columns among {listed(names)} with --source and --target")
    places, free = places | dict(zip(ends, free, strict=False)), free[len(ends) :]
    if free and settings.weight is None and "weight" not in places:
        if names:
            log.warning("the edges have no weights: --weight can name one of %s", listed([names[at] for at in free]))
        elif width == 3:
            places["weight"] = free[0]
        else:
            raise InputError(
                f'there are {width} columns: give the number of the weights\' with --weight, or --weight ""'
            )
    return places


def _without_headers(rows: Rows) -> Rows:
    """Files joined end to end repeat their header."""
    differ = [to_numpy(pc.not_equal(rows.columns[role], strings([name])[0])) for role, name in rows.fields.items()]
    kept = np.logical_or.reduce(differ)
    columns = {role: column.filter(to_arrow(kept)) for role, column in rows.columns.items()}
    return Rows(columns, rows.origins[kept], rows.fields, rejects=rows.rejects)
