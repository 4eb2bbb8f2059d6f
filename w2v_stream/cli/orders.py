"""`w2v-stream pause`, `resume`, `pin` and `unpin`, and the giving of any order to a learner."""

import sys
import time
from datetime import datetime
from datetime import time as clock
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from filelock import FileLock, Timeout

from w2v_stream.cli.options import Config
from w2v_stream.errors import InputError, StorageError, printable
from w2v_stream.runtime.settings import load_settings
from w2v_stream.storage import archive
from w2v_stream.storage.blocks import Manifest
from w2v_stream.storage.checkpoints import LOCK, Checkpoint, listed, next_number
from w2v_stream.storage.orders import change_orders, read_orders
from w2v_stream.storage.snapshots import FolderStore
from w2v_stream.storage.state import About

Folder = Annotated[Path | None, Parameter(help="The learner's folder. By default, the one in the settings.")]
To = Annotated[str, Parameter(help="A checkpoint's number, or a time for the last checkpoint before it.")]
Wait = Annotated[float, Parameter(help="How many seconds to wait for a running learner to obey.")]
WAIT = 300


def pause(folder: Folder = None, /, *, wait: Wait = WAIT, config: Config = None) -> None:
    """Have the learner read no events until `resume`. They wait in Kafka, and the catalogues are still followed."""
    give(load_settings(config, folder=folder).folder, wait, paused=True)


def resume(folder: Folder = None, /, *, wait: Wait = WAIT, config: Config = None) -> None:
    """Have a paused learner read on."""
    give(load_settings(config, folder=folder).folder, wait, paused=False)


def pin(folder: Folder = None, /, *, to: To | None = None, wait: Wait = WAIT, config: Config = None) -> None:
    """Keep serving what is served now, or an earlier checkpoint, until `unpin`. Learning goes on unless paused."""
    folder = load_settings(config, folder=folder).folder
    if to is None:
        return give(folder, wait, pinned=read_orders(folder).pinned or next_number(folder))
    checkpoint = chosen(folder, to)
    if not (checkpoint.about.events or to.isdecimal()):
        raise InputError(
            f"the model had learnt nothing by then: to serve it all the same, give --to {checkpoint.number}"
        )
    return give(folder, wait, pinned=checkpoint.number)


def unpin(folder: Folder = None, /, *, wait: Wait = WAIT, config: Config = None) -> None:
    """Serve what the learner has learnt again."""
    give(load_settings(config, folder=folder).folder, wait, pinned=None)


def give(folder: Path, wait: float, **changes: Any) -> None:
    """Change the orders, wait until a running learner has obeyed, and say how things stand."""
    checkpoints_in(folder)
    orders, deadline = change_orders(folder, **changes), time.monotonic() + wait
    standing = "paused" if orders.paused else "learning"
    standing += f", and pinned to checkpoint {orders.pinned}" if orders.pinned else ", and not pinned"
    if not _is_in_use(folder):
        print(f"No learner is running, so what is served has not changed. The next one obeys: it will be {standing}.")
        return
    while not ((report := FolderStore(folder).read_report()) and report.orders >= orders.number):
        if not _is_in_use(folder):
            raise StorageError("the learner ended before it had obeyed, and its log says why; the order stands")
        if time.monotonic() > deadline:
            raise StorageError(f"the learner has not obeyed within {wait:g} seconds; the order stands: see `status`")
        time.sleep(0.05)
    print(f"The learner has obeyed. It is {standing}.")
    for problem in report.problems:
        print(f"warning: {printable(problem)}", file=sys.stderr)


def checkpoints_in(folder: Path) -> list[Checkpoint]:
    if not (checkpoints := listed(folder)):
        raise StorageError(f"{folder} holds no model: name the learner's folder")
    return checkpoints


def chosen(folder: Path, to: str) -> Checkpoint:
    """It is read through, since a learner cannot start under an order that names a damaged one."""
    checkpoints = checkpoints_in(folder)
    if to.isdecimal():
        fitting = [each for each in checkpoints if str(each.number) == to.lstrip("0")]
    elif (moment := time_of(to)) > time.time():  # as 23:50 is after midnight; it would choose the newest, bad one
        raise InputError(f"{shown(moment)} is in the future: give the day or the zone too, as 2026-03-01T14:00+01:00")
    else:
        fitting = [each for each in checkpoints if each.about.taken_at <= moment]
    if not fitting:
        oldest = f"{checkpoints[-1].number}, of {shown(checkpoints[-1].about.taken_at)}"
        raise InputError(f"no checkpoint fits {to!r}: the oldest is {oldest}, and `status` lists them all")
    archive.check(fitting[0].path, Manifest[About])
    about = fitting[0].about
    print(f"Checkpoint {fitting[0].number} is of {shown(about.taken_at)}, with {about.events:,} events.", flush=True)
    return fitting[0]


def time_of(text: str) -> float:
    """Epoch seconds. Without a zone it is this machine's, and without a day it is today."""
    try:
        if text[2:3] == ":":
            hour = clock.fromisoformat(text)
            return datetime.combine(datetime.now(hour.tzinfo), hour).timestamp()
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise InputError(f"{text!r} is not a time such as 14:00 or 2026-03-01T14:00+01:00") from None


def shown(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def _is_in_use(folder: Path) -> bool:
    if not (folder / LOCK).exists():
        return False
    try:
        with FileLock(folder / LOCK, blocking=False):
            return False
    except Timeout:
        return True
