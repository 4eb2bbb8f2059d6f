"""Where a learner publishes snapshots and replicas find them: the interface, and the store in a folder."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from w2v_stream.storage import archive, blocks
from w2v_stream.storage.blocks import VERSION, Arrays, Manifest
from w2v_stream.storage.report import KEPT_SECONDS, Report


class Head(msgspec.Struct, frozen=True):
    """Names one published generation."""

    version: int
    model_id: str
    generation: int
    base: int = 0  # the generation that is stored whole; deltas lead from it to this one
    series: int = 0  # the generation from which deltas have come without a break; 0 if none ever follow
    previous: int = 0  # the generation that this one's delta applies to, if it has one

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "base", self.base or self.generation)

    @staticmethod
    def following(previous: "Head | None", model_id: str) -> "Head":
        """A generation is its time in epoch milliseconds, so numbers are not used again when a store is wiped."""
        now = time.time_ns() // 1_000_000
        return Head(VERSION, model_id, max(now, previous.generation + 1) if previous else now)


class SnapshotStore(ABC):
    """One writer, any number of readers. A reader gets a whole generation or a StorageError, never a mix."""

    @abstractmethod
    def head(self) -> Head | None:
        """The newest generation, if any was published. Cheap enough to poll."""

    @abstractmethod
    def read(self) -> tuple[Head, Arrays]:
        """The newest generation that is stored whole, and its arrays."""

    def deltas(self, after: Head, until: Head) -> Iterator[tuple[Head, Arrays]]:
        """Those that lead from one generation to a later one. Raises DamagedError at one that is missing."""
        return iter(())

    def publish(self, head: Head, arrays: Arrays) -> None:
        """Make `head` the newest generation. If this fails, an earlier one stays readable."""
        self.commit(self.stage(head, arrays))

    @abstractmethod
    def stage(self, head: Head, arrays: Arrays) -> Any:
        """The part of `publish` that reads the arrays. It needs no network, and may run in another process."""

    def commit(self, staged: Any) -> None:  # noqa: B027
        """The rest of `publish`."""

    @abstractmethod
    def holds(self, head: Head) -> bool:
        """Whether `head` is the newest generation and none of it has gone missing."""

    @abstractmethod
    def write_report(self, report: Report) -> None: ...

    @abstractmethod
    def read_report(self) -> Report | None:
        """The learner's latest, unless none has run for KEPT_SECONDS."""

    def close(self) -> None:  # noqa: B027
        """Let go of connections."""


class FolderStore(SnapshotStore):
    """The newest snapshot as one file in a model folder."""

    def __init__(self, folder: Path) -> None:
        self._path, self._report = folder / "snapshot.w2v", folder / "w2v-report.json"

    def __str__(self) -> str:
        return str(self._path.parent)

    def head(self) -> Head | None:
        with archive.reporting("read", self._path):
            return archive.read_about(self._path, Manifest[Head]) if self._path.exists() else None

    def read(self) -> tuple[Head, Arrays]:
        return archive.read(self._path, Manifest[Head])

    def stage(self, head: Head, arrays: Arrays) -> Head:
        archive.write(self._path, head, arrays)
        return head

    def holds(self, head: Head) -> bool:
        return self.head() == head

    def write_report(self, report: Report) -> None:
        with archive.replacing(self._report) as file:
            file.write(msgspec.json.encode(report))

    def read_report(self) -> Report | None:
        with archive.reporting("read", self._report):
            report = blocks.decode(self._report.read_bytes(), Report, self._report) if self._report.exists() else None
        return report if report and report.age < KEPT_SECONDS else None
