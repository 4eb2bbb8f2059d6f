"""What a learner reads: the interface, and the feed of files."""

import hashlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec.structs import replace
from prometheus_client import Metric

from w2v_stream.errors import InputError
from w2v_stream.events.batch import Batch, Events
from w2v_stream.events.files import EventFiles
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.roles import to_learn
from w2v_stream.runtime.catalogues import Update
from w2v_stream.runtime.metrics import counter, gauge
from w2v_stream.storage.state import Progress, Replay

log = logging.getLogger(__name__)

Turn = Callable[[], None]  # any other change, made while the model is held
Lesson = Batch | Update | Turn


class Reading(NamedTuple):
    """How a feed is doing."""

    records: int = 0
    rejects: int = 0
    lag: int | None = None
    problems: Sequence[str] = ()


class Feed(Protocol):
    """One thread calls it, apart from `flush`, `reading` and `collect`."""

    def poll(self) -> Sequence[Lesson]:
        """The next events and changes to the catalogues, or none after a short wait."""

    def progress(self) -> Progress | None:
        """Where to go on after the events returned so far, or None while no checkpoint should be taken."""

    def flush(self) -> None:
        """Make safe what must not be lost once a checkpoint passes the events returned so far. Else raise."""

    def commit(self, progress: Progress) -> None:
        """Hear that a checkpoint with this progress is on the disk."""

    def reading(self) -> Reading: ...

    def collect(self) -> Iterator[Metric]: ...

    def close(self) -> None: ...


class FileFeed:
    """Reads files once, in time order. A restart goes on where the checkpoint was, and passes over finished files."""

    def __init__(self, paths: list[Path], mapping: Mapping, progress: Progress, *, paused: bool = False) -> None:
        self._progress, self._paused = progress, paused
        self._finished = [replay for replay in progress.replays if replay.finished]
        self._replay = _replay_of(paths, progress.replays)
        files = [Path(path) for path in self._replay.files]
        self._batches = _skipping(EventFiles(files, mapping).as_read(), self._replay.events) if files else iter(())
        self._left_out: Counter[str] = Counter()

    def poll(self) -> list[Events]:
        if self._replay.finished or self._paused:
            time.sleep(0.2)
            return []
        batch = next(self._batches, None)
        if batch is None:
            log.info("the files are learnt; publishing until stopped")
            self._replay = replace(self._replay, finished=True)
        else:
            self._replay = replace(self._replay, events=self._replay.events + len(batch))
        if self._replay.files:
            self._progress = replace(self._progress, replays=[*self._finished, self._replay])
        return [] if batch is None else list(filter(len, [to_learn(batch, self._left_out)]))

    def progress(self) -> Progress:
        return self._progress

    def flush(self) -> None:
        """Nothing is held back."""

    def commit(self, progress: Progress) -> None:
        """Files keep no record of their readers."""

    def close(self) -> None:
        self._batches = iter(())

    def reading(self) -> Reading:
        return Reading(self._replay.events)

    def collect(self) -> Iterator[Metric]:
        yield gauge("files_finished", "1 once every event of the files is learnt", self._replay.finished)
        yield left_out_metric(self._left_out)


def left_out_metric(counts: Counter[str]) -> Metric:
    by_reason = {reason: counts[reason] for reason in ("ignored", "short", "history")}
    return counter("left_out_events", "Events that this process read and left out", by_reason, "reason")


def _replay_of(paths: list[Path], earlier: list[Replay]) -> Replay:
    """The given files that are still to be learnt, and how far an earlier run came with them."""
    learnt = {path: digest for replay in earlier if replay.finished for path, digest in replay.files.items()}
    files = {}
    for path in paths:
        name, digest = str(path.resolve()), digest_of(path)
        if digest in learnt.values():
            log.info("%s was learnt before", path)
        elif name in learnt:
            raise InputError(f"{path} has changed since it was learnt: give only its new events, under a new name")
        else:
            files[name] = digest
    begun = next((replay for replay in earlier if not replay.finished), None)
    if begun and list(begun.files.values()) != list(files.values()):
        raise InputError(f"the model is part-way through {', '.join(begun.files)}: give those files first, unchanged")
    return Replay(files, begun.events if begun else 0)


def digest_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _skipping(batches: Iterator[Events], count: int) -> Iterator[Events]:
    for batch in batches:
        if count < len(batch):
            yield batch[count:]
        count = max(0, count - len(batch))
