"""Where a learner publishes snapshots and replicas find them: the interface, and the store in a folder."""

import time
from pathlib import Path
from typing import Protocol

import msgspec

from w2v_stream.storage import archive
from w2v_stream.storage.blocks import VERSION, Arrays, Manifest


class Head(msgspec.Struct, frozen=True):
    """Names one published snapshot."""

    version: int
    model_id: str
    generation: int

    @staticmethod
    def following(previous: "Head | None", model_id: str) -> "Head":
        """A generation is its time in epoch milliseconds, so numbers are not used again when a store is wiped."""
        now = time.time_ns() // 1_000_000
        return Head(VERSION, model_id, max(now, previous.generation + 1) if previous else now)


class SnapshotStore(Protocol):
    """One writer, any number of readers. A reader gets a whole generation or a StorageError, never a mix."""

    def head(self) -> Head | None:
        """The newest generation, if any was published. Cheap enough to poll."""

    def read(self) -> tuple[Head, Arrays]:
        """The newest generation and its arrays."""

    def publish(self, head: Head, arrays: Arrays) -> None:
        """Make `head` the newest generation. If this fails, the one before stays readable."""

    def holds(self, head: Head) -> bool:
        """Whether `head` is the newest generation and none of it has gone missing."""


class FolderStore:
    """The newest snapshot as one file in a model folder."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "snapshot.w2v"

    def __str__(self) -> str:
        return str(self._path.parent)

    def head(self) -> Head | None:
        with archive.reporting("read", self._path):
            return archive.read_about(self._path, Manifest[Head]) if self._path.exists() else None

    def read(self) -> tuple[Head, Arrays]:
        return archive.read(self._path, Manifest[Head])

    def publish(self, head: Head, arrays: Arrays) -> None:
        archive.write(self._path, head, arrays)

    def holds(self, head: Head) -> bool:
        return self.head() == head
