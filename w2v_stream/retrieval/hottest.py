"""The few rows that `trending` nearly always answers from."""

import numpy as np

from w2v_stream.native.arrays import Floats, Ints, Records
from w2v_stream.retrieval.signals import heat

_HOT = 2048


class Hottest:
    """Some rows, and a `ceiling` on the heat of all others."""

    def __init__(self, counts: Records, rows: Ints, now: int) -> None:
        self.ceiling = -np.inf
        self._keep(rows, heat(counts, rows, now))

    def _keep(self, rows: Ints, shares: Floats) -> None:
        if len(rows) > _HOT:
            cut = np.partition(shares, -_HOT)[-_HOT]
            rows, shares, self.ceiling = rows[shares > cut], shares[shares > cut], max(self.ceiling, cut)
        self.rows: Ints = rows.copy()
        self.shares = shares
