"""What has happened to a model since its last delta."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from w2v_stream.native.arrays import Ints, Keys, Tags

MOST_BYTES = 64 << 20
_OVERHEAD = 200  # of each small array


class Journal:
    """It takes notes only once it is opened, and closes for good if nobody comes for them."""

    def __init__(self) -> None:
        self._reset(is_open=False)

    def open(self) -> None:
        """Start with no notes."""
        self._reset(is_open=True)

    def note_events(self, rows: Ints, roles: Tags, windows: Ints) -> None:
        if self.is_open:
            self._note(self.visits, np.column_stack([rows, windows]))
            self._note(self.roles, roles)
            self.events += len(rows)

    def note_changed(self, rows: Ints) -> None:
        """Rows that differ in something that events do not explain: their id, their attributes, whether served."""
        self._note(self.changed, rows.astype(np.int32))

    def note_freed(self, rows: Ints) -> None:
        self._note(self.freed, np.column_stack([np.full_like(rows, self.events), rows]))

    def note_listed(self, keys: Keys, rows: Ints) -> None:
        """Items that the catalogue has news of, with their rows, or -1."""
        self.note_changed(rows[rows >= 0])
        self._note(self.listed, keys)

    def _note(self, notes: list[NDArray[Any]], note: NDArray[Any]) -> None:
        if self.is_open and len(note):
            notes.append(note)
            self._bytes += note.nbytes + _OVERHEAD
            if self._bytes > MOST_BYTES:
                self._reset(is_open=False)

    def _reset(self, is_open: bool) -> None:
        self.is_open, self.events, self._bytes = is_open, 0, 0
        self.visits, self.freed, self.changed = list[Ints](), list[Ints](), list[Ints]()
        self.roles, self.listed = list[Tags](), list[Keys]()
