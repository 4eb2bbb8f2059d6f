"""The live model, inside the user's own process."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

from w2v_stream.errors import InputError, NotReadyError
from w2v_stream.native.arrays import Floats, Longs
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.runtime.replica import Replica
from w2v_stream.storage.redis_store import RedisStore
from w2v_stream.storage.snapshots import FolderStore, Head, SnapshotStore

P = ParamSpec("P")
T = TypeVar("T")


def _live(method: Callable[Concatenate[Snapshot, P], T]) -> Callable[Concatenate["Client", P], T]:
    @wraps(method)
    def on_newest(client: "Client", /, *arguments: P.args, **options: P.kwargs) -> T:
        with client._reading() as (_, snapshot):
            return getattr(snapshot, method.__name__)(*arguments, **options)  # type: ignore[no-any-return]

    return on_newest


class Client:
    """Follows what a learner publishes, and answers from memory with the methods of `Snapshot`. Threads may share it.

    `source` is a Redis URL or a model folder. It waits up to `timeout` seconds for a model, then raises NotReadyError.
    A process that is forked from this one loads a model of its own on first use.
    """

    _replica: Replica | None
    _starting: threading.Lock
    _thread: threading.local

    def __init__(self, source: str | os.PathLike[str], name: str = "default", *, timeout: float = 60) -> None:
        self._source, self._name, self._timeout = os.fspath(source), name, timeout
        self._is_closed = False
        self._forget()
        try:
            self._follow()
        except BaseException:
            self.close()
            raise
        _clients.add(self)

    similar = _live(Snapshot.similar)
    similar_batch = _live(Snapshot.similar_batch)
    similarity = _live(Snapshot.similarity)
    search = _live(Snapshot.search)
    recommend = _live(Snapshot.recommend)
    recommend_batch = _live(Snapshot.recommend_batch)
    trending = _live(Snapshot.trending)
    rank = _live(Snapshot.rank)
    explain = _live(Snapshot.explain)
    features = _live(Snapshot.features)
    attributes = _live(Snapshot.attributes)
    vector = _live(Snapshot.vector)
    __len__ = _live(Snapshot.__len__)
    __contains__ = _live(Snapshot.__contains__)

    @property
    def ids(self) -> list[str]:
        """A copy, like `vectors` and `counts`. They match each other only within `pinned`."""
        return self._copy_of(lambda snapshot: snapshot.ids)

    @property
    def vectors(self) -> Floats:
        return self._copy_of(lambda snapshot: snapshot.vectors)

    @property
    def output_vectors(self) -> Floats:
        return self._copy_of(lambda snapshot: snapshot.output_vectors)

    @property
    def counts(self) -> Longs:
        return self._copy_of(lambda snapshot: snapshot.counts)

    @property
    def events(self) -> int:
        return self._copy_of(lambda snapshot: snapshot.events)

    @property
    def generation(self) -> int:
        """When the model that answers was published, in epoch milliseconds."""
        with self._reading() as (head, _):
            return head.generation

    @property
    def age(self) -> float:
        """Seconds since then. It also grows while the learner gets no events."""
        return max(0.0, time.time() - self.generation / 1000)

    @property
    def problem(self) -> str | None:
        """Why the last attempt to read the source failed, or None if it did not."""
        return self._follow().following.problem

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """Within it, this thread's calls all see one generation. Keep it short: others wait once a delta is due."""
        with self._reading():
            yield

    def wait_for_index(self, timeout: float | None = None) -> bool:
        """As `Snapshot.wait_for_index`. Deltas go on meanwhile."""
        with self._reading() as (_, snapshot):
            pass
        return snapshot.wait_for_index(timeout)

    def snapshot(self) -> Snapshot:
        """An immutable copy of the model as it is now."""
        with self._reading() as (_, snapshot):
            return Snapshot.from_arrays(snapshot.arrays())

    def close(self) -> None:
        """Stop following, and let go of the model and the connections."""
        with self._starting:
            self._is_closed, replica, self._replica = True, self._replica, None
        if replica:
            replica.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client of {self._name!r}{', closed' * self._is_closed}>"  # a URL may hold a password

    def _copy_of(self, member: Callable[[Snapshot], T]) -> T:
        with self._reading() as (_, snapshot):
            return copy(member(snapshot))

    @contextmanager
    def _reading(self) -> Iterator[tuple[Head, Snapshot]]:
        if current := getattr(self._thread, "current", None):
            yield current
            return
        with self._follow() as self._thread.current:
            try:
                yield self._thread.current
            finally:
                self._thread.current = None

    def _follow(self) -> Replica:
        if (replica := self._replica) and replica.current:
            return replica
        with self._starting:
            if self._is_closed:
                raise InputError("the client is closed")
            if self._replica is None:
                self._replica = Replica(self._store())
                self._replica.following.start()
                self._dropped = weakref.finalize(self, self._replica.following.stop, wait=False)
            replica = self._replica
        if not replica.wait(self._timeout):
            cause = replica.following.problem or f"nothing is published in {replica}; is the learner running?"
            raise NotReadyError(f"no model after {self._timeout:g} seconds: {cause}")
        return replica

    def _store(self) -> SnapshotStore:
        is_url = "://" in self._source or ("@" in self._source and not Path(self._source).exists())
        return RedisStore(self._source, self._name) if is_url else FolderStore(Path(self._source))

    def _forget(self) -> None:
        self._replica = None
        self._starting, self._thread = threading.Lock(), threading.local()


def _before_fork() -> None:
    """A child would inherit the locks of a thread that is half-way through loading kernels or a delta."""
    _forking.acquire()
    locks = [client._replica.busy for client in _clients if client._replica]
    _paused.extend(lock for lock in locks if lock.acquire(timeout=60))  # the forking thread may hold a delta off


def _after_fork() -> None:
    while _paused:
        _paused.pop().release()
    _forking.release()


def _in_child() -> None:
    """Threads do not survive a fork, and neither the model's index nor its follower can do without."""
    _after_fork()
    for client in _clients:
        client._dropped.detach()
        client._forget()


_clients = weakref.WeakSet[Client]()
_paused: list[threading.Lock] = []
_forking = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
