"""The tables that noise items are drawn from, and when they are rebuilt."""

import numpy as np

from w2v_stream.learning.alias import COLUMN, alias_table
from w2v_stream.learning.markets import Markets, markets_of
from w2v_stream.native.arrays import Arrays, Floats, Ints, from_bytes, to_bytes

# Nearly even, since more would push the listings that get booked out of their own market. Long-dead ones still fade.
_MARKET_EXPONENT = 0.1


def _powers(log_counts: Floats, exponent: float) -> Floats:
    """In proportion to the counts raised to any power; 0 for a count of 0."""
    is_counted = log_counts > -np.inf
    logs = np.where(is_counted, log_counts, 0) * np.float32(exponent)
    powers: Floats = np.zeros_like(logs)
    np.exp2(logs - logs.max(where=is_counted, initial=-np.inf), where=is_counted, out=powers)
    return powers


def next_rebuild(now: int, rows: int) -> int:
    """Rebuilds come further apart as the catalogue grows, so that their cost per event stays the same."""
    return now + min(now // 2 + 1, max(16_384, 2 * rows))


class Noise:
    def __init__(self, exponent: float) -> None:
        self._exponent = exponent
        self.table = np.zeros(0, COLUMN)
        self.markets = markets_of(np.zeros(0, np.int32), np.zeros(0, np.float32))
        self.due = 16  # the number of events at which the next rebuild comes
        self.rebuilds = 0

    def rebuild(self, log_counts: Floats, now: int, markets: Ints | None = None) -> None:
        self.table = alias_table(_powers(log_counts, self._exponent))
        if markets is not None:
            self.markets = markets_of(markets, _powers(log_counts, _MARKET_EXPONENT))
        self.due = next_rebuild(now, len(log_counts))
        self.rebuilds += 1

    def arrays(self) -> Arrays:
        markets = self.markets._asdict() | {"tables": to_bytes(self.markets.tables)}
        return {"table": to_bytes(self.table), "schedule": np.array([self.due, self.rebuilds]), **markets}

    def restore(self, arrays: Arrays) -> None:
        self.table = from_bytes(arrays["table"], COLUMN)
        self.due, self.rebuilds = arrays["schedule"].tolist()
        of_row, starts, members = (arrays[name].copy() for name in ("of_row", "starts", "members"))
        self.markets = Markets(of_row, starts, members, from_bytes(arrays["tables"], COLUMN))
