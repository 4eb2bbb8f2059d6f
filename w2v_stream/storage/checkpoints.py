"""The checkpoints in a folder, and which of them are worth their room. Nothing here loads a model."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from w2v_stream.errors import StorageError
from w2v_stream.storage import archive
from w2v_stream.storage.blocks import Manifest
from w2v_stream.storage.orders import Orders
from w2v_stream.storage.state import About

LOCK = "w2v.lock"
_NAME = re.compile(r"checkpoint-(\d+)\.w2v")


class Checkpoint(NamedTuple):
    number: int
    path: Path
    about: About


def path_of(folder: Path, number: int) -> Path:
    return folder / f"checkpoint-{number:08}.w2v"


def paths_in(folder: Path) -> list[Path]:
    """Newest first."""
    with archive.reporting("read", folder):
        entries = list(folder.iterdir()) if folder.exists() else []
    return sorted((entry for entry in entries if _NAME.fullmatch(entry.name)), key=number_of, reverse=True)


def number_of(path: Path) -> int:
    return int(path.stem.removeprefix("checkpoint-"))


def next_number(folder: Path) -> int:
    return max(map(number_of, paths_in(folder)), default=0) + 1


def listed(folder: Path) -> list[Checkpoint]:
    """The newest model's readable checkpoints, newest first."""
    found = []
    for path in paths_in(folder):
        with suppress(StorageError):  # it is damaged, or a learner has just dropped it
            found.append(Checkpoint(number_of(path), path, archive.read_about(path, Manifest[About])))
    return [checkpoint for checkpoint in found if checkpoint.about.model_id == found[0].about.model_id]


def held(orders: Orders, checkpoints: Iterable[Checkpoint]) -> dict[int, str]:
    """The numbers of those that are never dropped, and why."""
    reasons = {number: "left by a rollback" for each in checkpoints for number in each.about.progress.left}
    if orders.rollback:
        reasons[orders.rollback.checkpoint] = "rolled back to"
    return reasons | ({orders.pinned: "pinned"} if orders.pinned else {})


def aged(checkpoints: list[Checkpoint], periods: Collection[float]) -> set[Path]:
    """For each length of period, in minutes, the first checkpoint of the latest period and of the one before.

    So one is always between one and two periods old. Time in which no event is learnt, as in a pause, does not count.
    """
    advances = [next(same) for _, same in groupby(checkpoints[::-1], lambda each: each.about.events)]
    kept = set[Path]()
    for minutes in periods:
        firsts = {each.about.taken_at // (60 * minutes): each.path for each in advances[::-1]}
        kept.update(list(firsts.values())[:2])
    return kept
