"""An edge list, checked and with its nodes numbered. One bad edge refuses the whole list."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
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
from w2v_stream.events.graphs.lines import NUMBER, rows_of_lines
from w2v_stream.events.graphs.settings import GraphSettings
from w2v_stream.events.ids import MAX_ID_BYTES, lengths_of, texts_of
from w2v_stream.events.mapping import Mapping, listed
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
            pieces = rows_of_lines(open_text(raw, path, mapping.encoding), settings)
            edges = _edges(chain([first := next(pieces)], pieces), mapping)
            if not (any(first.fields.values()) or settings.source or settings.target):
                _refuse_unknown_header(edges)
            return edges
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


def _refuse_unknown_header(edges: Edges) -> None:
    """Two words in the first line that the rest of the graph never touches are more likely names than nodes."""
    ends = edges.sources[0], edges.targets[0]
    names = [edges.ids[end].as_py() for end in ends]
    if edges.weights is not None or any(map(NUMBER.fullmatch, names)):
        return
    others = (edges.sources != ends[0]) | (edges.targets != ends[1])
    if others.any() and not (others & (np.isin(edges.sources, ends) | np.isin(edges.targets, ends))).any():
        raise InputError(
            f"the first line, {listed(names)}, may be a header: if so, give these names to --source and --target; "
            "if it is an edge, give --source 1 --target 2"
        )


def _as_written(ids: list[pa.LargeStringArray]) -> list[pa.LargeStringArray]:
    """A column of whole numbers that went through floats, as 7.0 or as `numpy.savetxt` writes it, gets back its ids."""
    if all(_match(part, r"^\d+\.0$").all() for part in ids):
        return [pc.utf8_slice_codeunits(part, 0, -2) for part in ids]
    if all(_match(part, r"^\d\.\d{18}e\+(0\d|1[0-4])$").all() for part in ids):
        with suppress(pa.ArrowInvalid):  # not whole
            return [part.cast(pa.float64()).cast(pa.int64()).cast(pa.large_string()) for part in ids]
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
