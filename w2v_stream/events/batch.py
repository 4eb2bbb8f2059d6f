"""The two shapes in which every source hands events to the model.

Ids are Arrow `large_string` arrays without nulls. Whatever builds a batch has already dropped the unusable rows.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from w2v_stream.native.arrow import to_arrow

NO_TIME = np.iinfo(np.int64).min


class Role(IntEnum):
    """What an event says about its item. Events that say nothing never reach a batch."""

    VIEW = 0
    CONVERSION = 1
    REJECTION = 2
    QUERY = 3  # its "item" is the text that was searched for


@dataclass(frozen=True)
class Events:
    """Events in stream order. Their sessions may be interleaved, and may go on in a later batch."""

    items: pa.LargeStringArray
    sessions: pa.LargeStringArray
    times: NDArray[np.int64]  # epoch milliseconds, or NO_TIME
    roles: NDArray[np.uint8] | None = None  # of `Role`; None where all are views
    users: pa.LargeStringArray | None = None  # empty for an unknown user; needed only for conversions and rejections

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, part: slice | NDArray[np.bool_]) -> "Events":
        """The events in a slice, or those that a mask keeps."""

        def texts(column: pa.LargeStringArray) -> pa.LargeStringArray:
            return column[part] if isinstance(part, slice) else column.filter(to_arrow(part))

        roles = None if self.roles is None else self.roles[part]
        users = None if self.users is None else texts(self.users)
        return Events(texts(self.items), texts(self.sessions), self.times[part], roles, users)


@dataclass(frozen=True)
class Sentences:
    """Whole, closed sessions: the n-th is `items[offsets[n]:offsets[n + 1]]`, and `offsets[0]` is 0."""

    items: pa.LargeStringArray
    offsets: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, kept: NDArray[np.bool_]) -> "Sentences":
        """With only the items that a mask keeps."""
        return Sentences(self.items.filter(to_arrow(kept)), np.concatenate([[0], np.cumsum(kept)])[self.offsets])


Batch = Events | Sentences
