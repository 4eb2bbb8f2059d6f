"""What operators have told a folder's learner to do. Commands write the file, and the learner only reads it."""

import time
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock
from msgspec.structs import replace

from w2v_stream.storage import archive, blocks
from w2v_stream.storage.state import Skip

ORDERS = "w2v-orders.json"


class Rollback(msgspec.Struct, frozen=True):
    checkpoint: int
    skips: list[Skip] = []
    rereads_files: bool = False
    id: int = msgspec.field(default_factory=time.time_ns)  # a checkpoint names the last one that was carried out


class Orders(msgspec.Struct, frozen=True):
    version: int = blocks.VERSION
    number: int = 0  # rises with each change
    paused: bool = False
    pinned: int | None = None  # the checkpoint to serve; the learner writes it, if it is the next
    rollback: Rollback | None = None  # the latest


def read_orders(folder: Path) -> Orders:
    with archive.reporting("read", path := folder / ORDERS):
        return blocks.decode(path.read_bytes(), Orders, path) if path.exists() else Orders()


def change_orders(folder: Path, **changes: Any) -> Orders:
    with archive.reporting("write", folder), FileLock(folder / "w2v-orders.lock"):
        old = read_orders(folder)
        if (orders := replace(old, **changes)) != old:
            # By the clock, so that a running learner also notices the first orders after the file was deleted.
            orders = replace(orders, number=max(old.number + 1, time.time_ns() // 1_000_000))
            archive.write_durably(folder / ORDERS, [msgspec.json.encode(orders)])
    return orders
