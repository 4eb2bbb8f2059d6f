"""The few rows that `trending` nearly always answers from."""

import numpy as np

from w2v_stream.native.arrays import Floats, Ints, Mask, Records
from w2v_stream.retrieval.signals import heat

_HOT = 2048


class Hottest:
    """Some rows, and a `ceiling` on the heat of all others. It goes on holding, as heat only falls between events."""

    def __init__(self, counts: Records, rows: Ints, now: int) -> None:
        self.ceiling = -np.inf
        self._keep(rows, heat(counts, rows, now))

    @property
    def is_worn(self) -> bool:
        """Whether too few are left above the ceiling to answer from."""
        return bool(self.ceiling > 0 and np.count_nonzero(self.shares > self.ceiling) < _HOT // 16)

    def update(self, counts: Records, is_shown: Mask, touched: Ints, now: int) -> None:
        """`touched` has every row that had an event, or is newly shown."""
        rows = np.union1d(self.rows, touched)
        self._keep(rows := rows[is_shown[rows]], heat(counts, rows, now))

    def _keep(self, rows: Ints, shares: Floats) -> None:
        if len(rows) > _HOT:
            cut = np.partition(shares, -_HOT)[-_HOT]
            rows, shares, self.ceiling = rows[shares > cut], shares[shares > cut], max(self.ceiling, cut)
        self.rows: Ints = rows.copy()
        self.shares = shares
