"""What has been counted and waits for its epochs."""

import threading
import weakref
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np

from w2v_stream.errors import StorageError
from w2v_stream.native.arrays import Ints

IN_MEMORY = 1 << 27  # bytes; a larger corpus moves to a temporary file


class Stretch(NamedTuple):
    start: int  # the numbers of its events
    stop: int
    offset: int  # where its tokens are
    size: int


class Corpus:
    """Tokens take four bytes each, and the source is read only once, so it may be a generator."""

    def __init__(self) -> None:
        self.stretches: list[Stretch] = []
        self._file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self.stretches[-1].stop - self.stretches[0].start if self.stretches else 0

    def add(self, tokens: Ints, start: int, stop: int) -> None:
        stretch = Stretch(start, stop, self._file.tell(), len(tokens))
        try:
            self._file.write(tokens.data)
        except OSError as error:
            raise StorageError(f"cannot keep the corpus in a temporary file (see TMPDIR): {error.strerror}") from error
        self.stretches.append(stretch)

    def tokens(self, stretch: Stretch) -> Ints:
        """Threads may read side by side, once all has been added."""
        tokens = np.empty(stretch.size, np.int32)
        with self._lock:
            self._file.seek(stretch.offset)
            self._file.readinto(tokens.data)
        return tokens
