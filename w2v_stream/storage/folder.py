"""A model folder: checkpoints, a snapshot and a lock. A saved model and a learner's state are both one."""

import errno
import logging
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from w2v_stream.errors import StorageError
from w2v_stream.learning.model import Model
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.storage import archive
from w2v_stream.storage.blocks import Arrays, DamagedError, Manifest
from w2v_stream.storage.checkpoints import LOCK, aged, held, listed, next_number, number_of, path_of, paths_in
from w2v_stream.storage.orders import read_orders
from w2v_stream.storage.snapshots import FolderStore, Head
from w2v_stream.storage.state import About, Progress, State
from w2v_stream.validation import validated

log = logging.getLogger(__name__)

_NOT_FOREIGN = re.compile(r"(checkpoint-\d+|snapshot)\.(w2v|partial)|w2v\.lock|w2v-\w+\.\w+|lost\+found|\.DS_Store")


class ModelFolder:
    """Anyone may read at any time. A writer holds `locked()`."""

    def __init__(self, path: Path, keep_minutes: Collection[float] | None = None) -> None:
        """With `keep_minutes`, which a learner gives, `write_checkpoint` also keeps the `aged` ones."""
        self.path, self._keep_minutes = path, keep_minutes
        self.snapshots = FolderStore(path)
        self._damaged: set[Path] = set()
        self._lock = FileLock(path / LOCK, thread_local=False)
        self._locked_file: int | None = None  # its inode, within `locked`

    def checkpoints(self) -> list[Path]:
        """Newest first."""
        return paths_in(self.path)

    def undamaged(self) -> list[Path]:
        """The checkpoints, without those that `load` has had to pass over."""
        return [path for path in self.checkpoints() if path not in self._damaged]

    def check_writable(self) -> None:
        """Refuse a folder that holds no model but other files."""
        foreign = [entry.name for entry in self._entries() if not _NOT_FOREIGN.fullmatch(entry.name)]
        if foreign and not self.checkpoints():
            raise StorageError(f"{self.path} holds other files, such as {min(foreign)!r}: name a new or empty folder")

    @contextmanager
    def locked(self, *, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
        """Create the folder if need be, and be its only writer. The lock ends with the process, however that ends.

        With `on_wait`, a folder that is in use is waited for, after a call of that.
        """
        self.check_writable()
        self._acquire(on_wait)
        try:
            yield
        finally:
            self._lock.release()
            self._locked_file = None

    def reclaim(self, model_id: str) -> None:
        """A folder that is deleted takes the lock with it. Make both again, unless another model has moved in."""
        if self._locked_file is not None and not (self._lock.is_locked and self._locked_file == self._lock_inode()):
            self._lock.release()
            self._acquire(None)
        if (about := self._newest_about()) and about.model_id != model_id:
            self._lock.release()
            raise StorageError(f"{self.path} now holds another model")

    def load(self, changes: Mapping[str, Any] | None = None, number: int | None = None) -> State:
        """That checkpoint or the newest whole one, with `changes` laid over the settings that it was written with."""
        about, arrays = archive.read(path_of(self.path, number), Manifest[About]) if number else self._read_newest()
        settings = validated(ModelSettings, {**about.settings, **(changes or {})})
        return State(Model.from_arrays(settings, arrays), about.model_id, about.progress)

    def save(self, state: State) -> None:
        """Write a checkpoint and a snapshot, unless that would cost a model that cannot be had again."""
        about, snapshot = state.about(), state.model.snapshot()
        with self.locked():
            if old := self._newest_about():
                self._check_replaceable(old, about)
            self.write_checkpoint(about, state.model.arrays())
            self.snapshots.publish(Head.following(None, state.model_id), snapshot.arrays())

    def write_checkpoint(self, about: About, arrays: Arrays) -> int:
        """Add a checkpoint, and drop those that are not needed. Returns how many had to go for lack of room."""
        spare, crowded_out = self._spare(), 0
        while True:
            try:
                archive.write(path_of(self.path, next_number(self.path)), about, arrays)
                break
            except StorageError as error:
                if not spare or getattr(error.__cause__, "errno", None) not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                self._drop([spare.pop()])
                crowded_out += 1
        whole = [checkpoint for checkpoint in listed(self.path) if checkpoint.path not in self._damaged]
        if self._keep_minutes is not None:
            self._drop(set(self._spare()) - aged(whole, self._keep_minutes))
        elif not whole or whole[0].about.progress == Progress():  # else they are a learner's to drop
            self._drop(self._spare())
        return crowded_out

    def _spare(self) -> list[Path]:
        """The checkpoints that neither a restart nor an order needs, newest first."""
        newest, ordered = self.undamaged()[:2], held(read_orders(self.path), listed(self.path))
        return [path for path in self.checkpoints() if path not in newest and number_of(path) not in ordered]

    def _drop(self, paths: Collection[Path]) -> None:
        with archive.reporting("write", self.path):
            for path in paths:
                path.unlink(missing_ok=True)

    def _acquire(self, on_wait: Callable[[], None] | None) -> None:
        with archive.reporting("write", self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                if on_wait is None:
                    raise StorageError(f"{self.path} is in use by a learner or another writer") from None
                log.warning("%s is in use by another learner; waiting as its standby", self.path)
                on_wait()
                self._lock.acquire()
        self._locked_file = self._lock_inode()

    def _lock_inode(self) -> int:
        with archive.reporting("read", self.path), suppress(FileNotFoundError):
            return Path(self._lock.lock_file).stat().st_ino
        return -1

    def _newest_about(self) -> About | None:
        for path in self.checkpoints():
            with suppress(DamagedError):
                return archive.read_about(path, Manifest[About])
        return None

    def _read_newest(self) -> tuple[About, Arrays]:
        paths = self.checkpoints()
        if not paths:
            raise StorageError(f"{self.path} holds no model")
        for path in paths:
            try:
                return archive.read(path, Manifest[About])
            except DamagedError as error:
                self._damaged.add(path)
                log.warning("%s; looking for an older checkpoint", error)
            except StorageError:
                if path.exists() or self.checkpoints() == paths:
                    raise
                return self._read_newest()  # a running learner has moved on since the listing
        raise StorageError(f"every checkpoint in {self.path} is damaged")

    def _check_replaceable(self, old: About, new: About) -> None:
        if old.events and not new.events:
            raise StorageError(f"{self.path} holds a trained model, which an empty one may not replace")
        if old.progress != Progress() and old.model_id != new.model_id:
            raise StorageError(f"{self.path} holds a learner's own model: name another folder, or delete this one")

    def _entries(self) -> list[Path]:
        with archive.reporting("read", self.path):
            return list(self.path.iterdir()) if self.path.exists() else []
