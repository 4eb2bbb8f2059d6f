"""What a checkpoint holds: a model, its identity, and how far it has read its sources."""

import time
import uuid
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from w2v_stream.learning.model import Model


class Replay(msgspec.Struct, frozen=True):
    """Files that were given together, and how many of their events, in time order, have been learnt."""

    files: dict[str, str]  # path: SHA-256
    events: int = 0
    finished: bool = False


class Skip(msgspec.Struct, frozen=True):
    """Records that are not to be learnt: those from offset `start` up to `stop`, if their timestamps are in `times`."""

    topic: str
    partition: int
    start: int
    stop: int
    times: tuple[int, int] | None = None  # from and until, in epoch milliseconds


class Progress(msgspec.Struct, frozen=True):
    offsets: dict[str, dict[int, int]] = {}  # topic: partition: the next offset to read
    landmarks: dict[str, dict[int, tuple[int, int]]] = {}  # likewise: the last record's offset and CRC-32
    replays: list[Replay] = []
    catalogues: dict[str, str] = {}  # "item" or "user": the SHA-256 of the last file of their attributes
    topics: list[str] = []  # those of events
    history_end: int | None = None  # events up to this time, in epoch milliseconds, are not learnt from Kafka
    skips: list[Skip] = []  # those that are still ahead
    rollback: int = 0  # the id of the last one
    left: list[int] = []  # the checkpoints that rollbacks have left


class About(msgspec.Struct):
    """All of a checkpoint but its arrays."""

    model_id: str
    events: int
    settings: dict[str, Any]
    progress: Progress
    taken_at: float = 0  # in epoch seconds


@dataclass
class State:
    model: "Model"
    model_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    progress: Progress = field(default_factory=Progress)

    def about(self) -> About:
        return About(self.model_id, self.model.events, self.model.settings.model_dump(), self.progress, time.time())
