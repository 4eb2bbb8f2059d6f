"""What a checkpoint holds: a model, its identity, and how far it has read its sources."""

import uuid
from dataclasses import dataclass, field
from typing import Any

import msgspec

from w2v_stream.learning.model import Model


class Replay(msgspec.Struct, frozen=True):
    """Files that were given together, and how many of their events, in time order, have been learnt."""

    files: dict[str, str]  # path: SHA-256
    events: int = 0
    finished: bool = False


class Progress(msgspec.Struct, frozen=True):
    offsets: dict[str, dict[int, int]] = {}  # topic: partition: the next offset to read
    landmarks: dict[str, dict[int, tuple[int, int]]] = {}  # likewise: the last record's offset and CRC-32
    replays: list[Replay] = []
    catalogues: dict[str, str] = {}  # "item" or "user": the SHA-256 of the last file of their attributes


class About(msgspec.Struct):
    """All of a checkpoint but its arrays."""

    model_id: str
    events: int
    settings: dict[str, Any]
    progress: Progress


@dataclass
class State:
    model: Model
    model_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    progress: Progress = field(default_factory=Progress)

    def about(self) -> About:
        return About(self.model_id, self.model.events, self.model.settings.model_dump(), self.progress)
