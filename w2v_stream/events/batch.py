"""The two shapes in which every source hands events to the model.

Ids are Arrow `large_string` arrays without nulls. Whatever builds a batch has already dropped the unusable rows.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

NO_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Events:
    """Events in stream order. Their sessions may be interleaved, and may go on in a later batch."""

    items: pa.LargeStringArray
    sessions: pa.LargeStringArray
    times: NDArray[np.int64]  # epoch milliseconds, or NO_TIME

    def __len__(self) -> int:
        return len(self.items)


@dataclass(frozen=True)
class Sentences:
    """Whole, closed sessions: the n-th is `items[offsets[n]:offsets[n + 1]]`, and `offsets[0]` is 0."""

    items: pa.LargeStringArray
    offsets: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.items)


Batch = Events | Sentences
