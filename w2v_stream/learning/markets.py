"""Noise items from an item's own market. Noise from everywhere only teaches the vectors to tell markets apart."""

from typing import NamedTuple

import numpy as np

from w2v_stream.learning.alias import COLUMN, alias_table, draw
from w2v_stream.native.arrays import Floats, Ints, Records
from w2v_stream.native.hashing import random_bits
from w2v_stream.native.jit import kernel


class Markets(NamedTuple):
    """Market m has the `members` from `starts[m]` to `starts[m + 1]`, and its alias table at the same places."""

    of_row: Ints  # -1 for a row without a market
    starts: Ints
    members: Ints
    tables: Records


@kernel
def _tables(weights: Floats, starts: Ints) -> Records:
    tables = np.empty(len(weights), COLUMN)
    for market in range(len(starts) - 1):
        start, stop = starts[market], starts[market + 1]
        for at, column in enumerate(alias_table(weights[start:stop])):
            tables[start + at] = column
    return tables


def markets_of(codes: Ints, weights: Floats) -> Markets:
    """The tables for rows with these markets (-1 for none) and these weights."""
    rows = np.flatnonzero((codes >= 0) & (weights > 0))
    members = (np.sort(codes[rows].astype(np.int64) << 32 | rows) & 0xFFFFFFFF).astype(np.int32)
    starts = np.searchsorted(codes[members], np.arange(codes.max(initial=-1) + 2)).astype(np.int32)
    return Markets(codes, starts, members, _tables(weights[members], starts))


@kernel
def local_draws(markets: Markets, rows: Ints, count: int, seed: int, first: int) -> Ints:
    """`count` noise items for each row, or -1 where it has no market. `first` numbers the first row's draws."""
    drawn = np.empty((len(rows), count), np.int32)
    for at, row in enumerate(rows):
        market = markets.of_row[row] if row < len(markets.of_row) else -1
        start, stop = (
            (markets.starts[market], markets.starts[market + 1]) if market >= 0 else (np.int32(0), np.int32(0))
        )
        table = markets.tables[start:stop]
        for n in range(count):
            bits = random_bits(seed + 1, (first + at) * count + n)
            drawn[at, n] = markets.members[start + draw(table, bits)] if stop > start else -1
    return drawn
