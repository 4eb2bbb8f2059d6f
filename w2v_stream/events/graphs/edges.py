"""An edge list, checked and with its nodes numbered. One bad edge refuses the whole list."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from w2v_stream.errors import InputError
from w2v_stream.events.formats import format_of
from w2v_stream.events.graphs.columns import rows_of_batches, rows_of_edges
from w2v_stream.events.graphs.lines import rows_of_lines
from w2v_stream.events.graphs.settings import GraphSettings
from w2v_stream.events.ids import MAX_ID_BYTES, lengths_of, texts_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.rows import Rows
from w2v_stream.events.tables import PIECE
from w2v_stream.events.text import open_text, opened
from w2v_stream.native.arrays import Doubles, Ints, Mask
from w2v_stream.native.arrow import strings, to_arrow, to_numpy

_HEAVIEST = 1e200  # so that sums stay finite
_WEIGHT = r"^\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


class Edges(NamedTuple):
    ids: pa.LargeStringArray  # of the nodes, which go by their place here
    sources: Ints
    targets: Ints
    weights: Doubles | None


def read_edges(source: Any, settings: GraphSettings, mapping: Mapping) -> Edges:
    """From a file, a table, or pairs or triples."""
    if not isinstance(source, str | PathLike):
        return _edges(rows_of_edges(source, settings), mapping)
    with opened(path := Path(source)) as raw:
        if (form := format_of(path, mapping)) == "delimited":
            return _edges(rows_of_lines(open_text(raw, path, mapping.encoding), settings), mapping)
        if form != "parquet":
            raise InputError("no edge found: expected Parquet or text with an edge a line, not JSON or an empty file")
        file = pq.ParquetFile(raw)
        return _edges(rows_of_batches(file.iter_batches(PIECE), file.schema_arrow.names, settings), mapping)


def _edges(pieces: Iterable[Rows], mapping: Mapping) -> Edges:
    sources, targets, weights = [], [], []
    for rows in pieces:
        for line, _, detail in rows.rejects:
            raise InputError(f"line {line}: {detail}")
        sources.append(_ids(rows, "source", mapping))
        targets.append(_ids(rows, "target", mapping))
        weights += [_weights(rows)] if "weight" in rows.columns else []
    if not sum(map(len, sources)):
        raise InputError("there is no edge")
    if weights and not any(map(np.any, weights)):
        raise InputError('every weight is 0: name another column with --weight, or none with --weight ""')
    ends = pa.chunked_array(_as_written(sources) + _as_written(targets)).dictionary_encode().chunks
    nodes = np.concatenate([to_numpy(chunk.indices) for chunk in ends]).reshape(2, -1)
    return Edges(ends[-1].dictionary, nodes[0], nodes[1], np.concatenate(weights) if weights else None)


def _as_written(ids: list[pa.LargeStringArray]) -> list[pa.LargeStringArray]:
    """A column of whole numbers that went through floats, such as 7.0, gets back the ids of the other column."""
    if all(pc.all(pc.match_substring_regex(part, r"^\d+\.0$"), min_count=0).as_py() for part in ids):
        return [pc.utf8_slice_codeunits(part, 0, -2) for part in ids]
    return ids


def _ids(rows: Rows, role: str, mapping: Mapping) -> pa.LargeStringArray:
    ids = texts_of(rows.columns[role])
    _refuse(rows, lengths_of(ids, ()) == 0, ids, f"the edge has no {role}")
    lengths = lengths_of(ids, mapping.placeholders)
    _refuse(rows, lengths == 0, ids, f'the {role} {{}} means "no value": if it is a node, give --placeholders ""')
    _refuse(rows, lengths > MAX_ID_BYTES, ids, f"the {role} is longer than {MAX_ID_BYTES} bytes")
    return ids


def _weights(rows: Rows) -> Doubles:
    column = rows.columns["weight"]
    is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    written = texts = texts_of(column.cast(pa.large_string()) if is_number else column)
    if (has_comma := _match(texts, ",")).any():
        if (has_comma == _match(texts, r"^[1-9]\d?\d?,\d\d\d$")).all():
            _refuse(rows, has_comma, texts, "the comma of {} may mark thousands or decimals: save plain numbers")
        texts = pc.replace_substring(texts, ",", ".")
    numbers = pc.if_else(to_arrow(_match(texts, _WEIGHT)), texts, strings(["nan"])[0])
    weights = to_numpy(numbers.cast(pa.float64()))
    problem = f'the weight {{}} is not a number from 0 to {_HEAVIEST} (--weight "" leaves weights out)'
    _refuse(rows, ~(weights <= _HEAVIEST), written, problem)
    return weights


def _match(texts: pa.LargeStringArray, pattern: str) -> Mask:
    return to_numpy(pc.match_substring_regex(texts, pattern))


def _refuse(rows: Rows, is_bad: Mask, values: pa.LargeStringArray, problem: str) -> None:
    if is_bad.any():
        at, unit = int(is_bad.argmax()), "line" if rows.fields else "row"
        raise InputError(f"{unit} {rows.origins[at]}: {problem.format(repr(values[at].as_py()[:40]))}")
