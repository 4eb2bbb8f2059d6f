"""A lock for many readers and one writer."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    """A waiting writer goes before new readers, so a thread must not read while it is reading already."""

    def __init__(self) -> None:
        self._door = threading.Lock()  # readers pass through it, and the writer keeps it
        self._count = threading.Lock()
        self._room = threading.Lock()  # held by the readers together, or by the writer
        self._readers = 0

    def enter(self) -> None:
        with self._door, self._count:
            if not self._readers:
                self._room.acquire()
            self._readers += 1

    def leave(self) -> None:
        with self._count:
            self._readers -= 1
            if not self._readers:
                self._room.release()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._door, self._room:
            yield
