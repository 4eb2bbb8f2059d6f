"""Which columns hold an edge's source, target and weight, and those columns of a table or of tuples."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from w2v_stream.errors import InputError
from w2v_stream.events.graphs.settings import GraphSettings
from w2v_stream.events.ids import column_of
from w2v_stream.events.mapping import listed, plain_name
from w2v_stream.events.rows import Rows
from w2v_stream.events.tables import PIECE
from w2v_stream.native.arrow import strings

log = logging.getLogger(__name__)

_NODE = "(node|vertex)?(id)?"
NAMES = {  # as `plain_name` gives them
    "source": re.compile(rf"{_NODE}(source|src|from|start|origin|head|parent|follower){_NODE}|u|(node|id)+[1a]"),
    "target": re.compile(rf"{_NODE}(target|dst|dest(ination)?|to|end|tail|child|followee){_NODE}|v|(node|id)+[2b]"),
    "weight": re.compile(r"(edge)?weights?|w|wt|value|count|strength|score"),
}


def rows_of_edges(edges: Any, settings: GraphSettings) -> Iterator[Rows]:
    """Of a table, or of pairs or triples."""
    if hasattr(edges, "__arrow_c_stream__"):
        reader = pa.RecordBatchReader.from_stream(edges)
        yield from rows_of_batches(reader, reader.schema.names, settings)
        return
    start, width, edges = 1, 0, iter(edges)
    while piece := list(islice(edges, PIECE)):
        for number, edge in enumerate(piece, start):
            size = len(edge) if isinstance(edge, tuple | list | np.ndarray) else 0
            if size < 2 or size != (width := width or size):
                raise InputError(f"row {number}: edges must be all (source, target) or all (source, target, weight)")
        places = places_of([], width, settings)
        columns = {role: column_of([edge[places[role]] for edge in piece]) for role in ("source", "target")}
        if "weight" in places:
            columns["weight"] = strings([str(edge[places["weight"]]) for edge in piece])
        yield Rows(columns, np.arange(start, start := start + len(piece)))


def rows_of_batches(batches: Iterable[pa.RecordBatch], names: list[str], settings: GraphSettings) -> Iterator[Rows]:
    start, places = 1, places_of(names, len(names), settings)
    for batch in batches:
        columns = {role: batch.column(place) for role, place in places.items()}
        yield Rows(columns, np.arange(start, start := start + len(batch)))


def places_of(names: Sequence[str], width: int, settings: GraphSettings) -> dict[str, int]:
    """Each role's column. `names` is empty where there is no header."""
    plain, places = list(map(plain_name, names)), {}
    for role, known in NAMES.items():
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
    if names and settings.weight == "":
        free = [at for at in free if not NAMES["weight"].fullmatch(plain[at])]
    ends = [role for role in ("source", "target") if role not in places]
    if len(free) < len(ends) or len(set(places.values())) < len(places):
        raise InputError("an edge needs one column for its source and another for its target")
    if ends and names and len(free) > len(ends):  # the first may be a row's number or a date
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
