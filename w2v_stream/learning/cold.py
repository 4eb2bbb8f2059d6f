"""Vectors for items that have attributes and no events yet, from items that have both."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from w2v_stream.attributes import attribute_name, column_in, numbers_of
from w2v_stream.learning.catalogue import Catalogue
from w2v_stream.learning.noise import next_rebuild
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.skipgram import SkipGram
from w2v_stream.learning.vocabulary import Vocabulary
from w2v_stream.native.arrays import Arrays, Doubles, Floats, Ints, Keys, Longs, Records
from w2v_stream.native.jit import kernel
from w2v_stream.native.keytable import KeyTable
from w2v_stream.native.lanes import as_rows, load, store
from w2v_stream.retrieval.types import Grouping, codes

NEIGHBOURS = 3
RADIUS = 10 / 3959  # ten miles, in radii of the Earth
_SAMPLE, _MOST_ATTRIBUTES = 10_000, 6
_DESCRIPTIVE = re.compile(r"(^|_)(hidden|title|name|description|url|image)$")


class ColdStart:
    """Until an item's first event, its vector follows those of the items that stand in for it."""

    def __init__(self, settings: ModelSettings, grouping: Grouping) -> None:
        self._settings, self._grouping = settings, grouping
        self._due = 0

    def take_turn(self, now: int, rows: int) -> bool:
        """Whether it is time to place all cold items again, which is so seldom that the cost per event stays small."""
        if now < self._due:
            return False
        self._due = max(next_rebuild(now, 4 * rows), now + rows // 2)
        return True

    def place(self, embedding: SkipGram, vocabulary: Vocabulary, catalogue: Catalogue, rows: Longs) -> None:
        """Place those of `rows` that are cold."""
        keys, is_taught = vocabulary.table.keys, embedding.is_taught()
        is_listed, is_unseen = catalogue.is_listed(keys), vocabulary.counts["total"][: len(keys)] == 0
        cold, warm = rows[(is_listed & is_unseen & ~is_taught)[rows]], np.flatnonzero(is_listed & is_taught)
        if self._settings.cold_start and len(cold) and len(warm):
            named = self._settings.comparable
            names = _comparable(catalogue, keys[is_listed], self._grouping) if named is None else list(named)
            table = catalogue.attributes(keys, [*names, "lat", "lon"])
            values = [codes(table, name, self._grouping.buckets) for name in names]
            embedding.point(cold, cold_sums(embedding.matrix, cold, warm, table, values))

    def arrays(self) -> Arrays:
        return {"due": np.array([self._due])}

    def restore(self, arrays: Arrays) -> None:
        self._due = int(arrays["due"][0])


def _comparable(catalogue: Catalogue, keys: Keys, grouping: Grouping) -> list[str]:
    """The attributes that make items alike: market, those that many share (finest first), and bands."""
    sample, values = catalogue.attributes(keys[:: 1 + len(keys) // _SAMPLE]), {}
    for name, column in zip(sample.column_names, sample.columns, strict=True):
        if name in map(attribute_name, ("price", *grouping.buckets)):
            values[name] = np.inf if name == attribute_name(grouping.market) else 0
        elif column.type != pa.float64() and not _DESCRIPTIVE.search(name):
            distinct, given = len(pc.unique(column).drop_null()), len(column) - column.null_count
            if distinct <= max(given / 2, min(given - 1, 10)):
                values[name] = distinct
    return sorted(values, key=values.__getitem__, reverse=True)[:_MOST_ATTRIBUTES]


def cold_sums(matrix: Floats, cold: Longs, warm: Longs, table: pa.Table, values: list[Ints]) -> Floats:
    """For each cold row, the sum of the vectors of the warm rows that stand in for it; zeros if none does.

    `table` has all rows' coordinates, and `values` their codes of each comparable attribute, the most telling first.
    Those that stand in are its three nearest comparable items within ten miles, or else all comparable items. Where
    there are none, the least telling attribute is let go, then the next; and last, any one attribute will do.
    """
    sums, waiting = np.zeros((len(cold), matrix.shape[1]), np.float32), np.arange(len(cold))
    lat, lon = (_radians(table, name) for name in ("lat", "lon"))
    is_placed = np.isfinite(lat + lon)
    for shared, is_near in _attempts(values, bool(is_placed.any())):
        is_eligible = is_placed if is_near else np.any([column >= 0 for column in shared], axis=0)
        asking, donors = waiting[is_eligible[cold[waiting]]], warm[is_eligible[warm]]
        if not len(asking):
            continue
        groups = KeyTable(len(asking))
        asked, given = groups.assign(_keys(shared, cold[asking]))[0], groups.find(_keys(shared, donors))
        donors, given = donors[given >= 0], given[given >= 0]
        if is_near:  # along this line, a group's items are in order of latitude, and far from any other group's
            order = np.argsort(line := 8.0 * given + lat[donors])
            at = 8.0 * asked + lat[cold[asking]]
            places = _points(lat, lon, donors[order]), _points(lat, lon, cold[asking])
            sums[asking] = _near_sums(matrix, donors[order], line[order], np.searchsorted(line[order], at), at, *places)
        else:
            totals = np.zeros((len(groups), matrix.shape[1]), np.float32)
            _add_to_groups(as_rows(totals), as_rows(matrix), donors, given)
            sums[asking] = totals[asked]
        waiting = waiting[~sums[waiting].any(axis=1)]
    return sums


def _attempts(values: list[Ints], has_places: bool) -> Iterator[tuple[list[Ints], bool]]:
    if has_places:
        yield from ((values[:count], True) for count in range(len(values), -1, -1))
    yield from ((values[:count], False) for count in range(len(values), 0, -1))
    yield from (([column], False) for column in values[1:])


def _keys(shared: list[Ints], rows: Longs) -> Keys:
    """A hash of each row's values, never 0."""
    keys = np.ones(len(rows), np.uint64)
    for column in shared:
        keys = (keys + column[rows].astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(32)
    return np.maximum(keys, np.uint64(1))


def _radians(table: pa.Table, name: str) -> Doubles:
    return np.radians(numbers_of(column_in(table, name)))


def _points(lat: Doubles, lon: Doubles, rows: Longs) -> Doubles:
    """On the unit sphere, where the date line and the poles are nothing special."""
    lat, lon = lat[rows], lon[rows]
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


@kernel
def _add_to_groups(totals: Records, vectors: Records, rows: Longs, groups: Ints) -> None:
    for at, row in enumerate(rows):
        store(totals, groups[at], load(totals, groups[at]) + load(vectors, row))


@kernel
def _near_sums(
    matrix: Floats, donors: Longs, line: Doubles, starts: Longs, at: Doubles, points: Doubles, asked: Doubles
) -> Floats:
    """Search outwards along the line, until the gap in latitude alone exceeds the third-best distance."""
    sums = np.zeros((len(asked), matrix.shape[1]), np.float32)
    nearest, distances = np.empty(NEIGHBOURS, np.int64), np.empty(NEIGHBOURS, np.float64)
    for n in range(len(asked)):
        for place in range(NEIGHBOURS):
            nearest[place], distances[place] = -1, RADIUS**2
        below, above, worst = starts[n] - 1, starts[n], 0
        while below >= 0 or above < len(line):
            is_above = below < 0 or (above < len(line) and line[above] - at[n] < at[n] - line[below])
            donor, below, above = above if is_above else below, below - (not is_above), above + is_above
            if (line[donor] - at[n]) ** 2 >= distances[worst]:
                break
            distance = 0.0
            for axis in range(3):
                distance += (points[donor, axis] - asked[n, axis]) ** 2
            if distance < distances[worst]:
                nearest[worst], distances[worst] = donors[donor], distance
                for place in range(NEIGHBOURS):
                    worst = place if distances[place] > distances[worst] else worst
        for row in nearest:
            for lane in range(matrix.shape[1] if row >= 0 else 0):
                sums[n, lane] += matrix[row, lane]
    return sums
