"""A base and its deltas in Redis. docs/formats.md describes the keys."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from redis import RedisError, ResponseError

from w2v_stream.errors import StorageError
from w2v_stream.storage import blocks
from w2v_stream.storage.blocks import Arrays, DamagedError, Manifest
from w2v_stream.storage.connection import Connection
from w2v_stream.storage.report import KEPT_SECONDS, Report
from w2v_stream.storage.snapshots import Head, SnapshotStore

_BLOCKS_PER_TRIP, _DELTAS_PER_TRIP = 16, 8  # these bound the buffers of both ends
# What shrinks well, and is of no use to a reader that only wants ids and vectors.
_COMPRESSED = frozenset({"links", "directory", "counts", "visits", "roles", "changed.counts"})


class Staged(NamedTuple):
    manifest: Manifest[Head]
    parts: list[bytes]

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))


class RedisStore(SnapshotStore):
    """The generations of the model called `name`."""

    def __init__(self, url: str, name: str) -> None:
        self._connection = Connection(url, name)
        self._key = self._connection.key

    def __str__(self) -> str:
        return str(self._connection)

    def close(self) -> None:
        self._connection.close()

    def head(self) -> Head | None:
        with self._connection.using() as redis:
            pointer = redis.get(self._key("current"))
        return None if pointer is None else blocks.decode(pointer, Head, self)

    def read(self) -> tuple[Head, Arrays]:
        head = self.head()
        if head is None:
            raise StorageError(f"{self} holds no snapshot")
        with self._connection.using() as redis:
            manifest = blocks.decode(redis.get(self._key(head.base, "manifest")) or b"", Manifest[Head], self)
            keys = self._keys_of(head.base, manifest.count)[1:]
            return manifest.about, blocks.join(manifest, _in_trips(redis, "get", [(key,) for key in keys]), self)

    def deltas(self, after: Head, until: Head) -> Iterator[tuple[Head, Arrays]]:
        while after.generation < until.generation:
            with self._connection.using() as redis:
                entries = redis.xrange(self._key("deltas"), after.generation + 1, until.generation, _DELTAS_PER_TRIP)
            for _, fields in entries or [(None, {})]:
                manifest = blocks.decode(fields[b"manifest"], Manifest[Head], self) if b"manifest" in fields else None
                if manifest is None or manifest.about.previous != after.generation:
                    raise DamagedError(f"{self} lacks the delta after generation {after.generation}")
                after, values = manifest.about, (fields.get(b"%d" % number) for number in range(manifest.count))
                yield after, blocks.join(manifest, values, self)

    def stage(self, head: Head, arrays: Arrays) -> Staged:
        manifest, parts = blocks.split(head, arrays, _COMPRESSED)
        return Staged(manifest, list(map(bytes, parts)))

    def commit(self, staged: Staged) -> None:
        """The old deltas go first. No new one will follow them, and a full Redis may need their room."""
        with self._connection.using() as redis:
            redis.unlink(self._key("deltas"))
            self.upload(staged)
            self._point_to(redis, staged.manifest.about)
            if staged.manifest.about.series:  # else the next publish, which is soon, does it: readers can finish
                self._unlink_other_bases(redis)

    def append(self, head: Head, delta: Arrays) -> int:
        """Make `head` the newest generation, and return the size of its delta."""
        staged = self.stage(head, delta)
        fields = {
            "manifest": msgspec.json.encode(staged.manifest),
            **{str(n): part for n, part in enumerate(staged.parts)},
        }
        with self._connection.using() as redis:
            # If the stream was evicted, it must not start again with a gap that nothing would notice.
            if not redis.xadd(self._key("deltas"), fields, head.generation, nomkstream=head.previous != head.series):
                raise DamagedError(f"{self} has lost the deltas")
            self._point_to(redis, head)
        return sum(map(len, fields.values()))

    def upload(self, staged: Staged) -> None:
        """Store a base that no head names yet."""
        base = staged.manifest.about.base
        values = [msgspec.json.encode(staged.manifest), *staged.parts]
        with self._connection.using() as redis:
            self._unlink_other_bases(redis)
            # Listed before it is written, so that the next upload finds the remains of one that broke off.
            redis.hset(self._key("bases"), base, len(staged.parts))
            try:
                list(_in_trips(redis, "set", list(zip(self._keys_of(base, len(staged.parts)), values, strict=True))))
            except ResponseError:
                with suppress(RedisError, StorageError):
                    self._unlink_other_bases(redis)  # a full Redis gets its room back
                raise

    def rebase(self, head: Head, oldest: int) -> None:
        """Switch to the uploaded base that `head` names. Drop the one before, and the deltas before `oldest`."""
        with self._connection.using() as redis:
            self._point_to(redis, head)
            self._unlink_other_bases(redis)
            redis.xtrim(self._key("deltas"), minid=oldest, approximate=False)

    def holds(self, head: Head) -> bool:
        with self._connection.using() as redis:
            count = redis.hget(self._key("bases"), head.base)
            if count is None or self.head() != head:
                return False
            keys = self._keys_of(head.base, int(count)) + [self._key("deltas")] * bool(head.previous)
            return all(_in_trips(redis, "exists", [(key,) for key in keys], len(keys)))

    def write_report(self, report: Report) -> None:
        with self._connection.using() as redis:
            redis.set(self._key("report"), msgspec.json.encode(report), ex=KEPT_SECONDS)

    def read_report(self) -> Report | None:
        with self._connection.using() as redis:
            report = redis.get(self._key("report"))
        return None if report is None else blocks.decode(report, Report, self)

    def _point_to(self, redis: Any, head: Head) -> None:
        redis.set(self._key("current"), msgspec.json.encode(head))

    def _unlink_other_bases(self, redis: Any) -> None:
        try:
            current = self.head()
        except DamagedError:
            current = None
        for base, count in redis.hgetall(self._key("bases")).items():
            if current is None or int(base) != current.base:
                list(_in_trips(redis, "unlink", [(key,) for key in self._keys_of(int(base), int(count))]))
                redis.hdel(self._key("bases"), base)

    def _keys_of(self, base: int, block_count: int) -> list[str]:
        return [self._key(base, part) for part in ("manifest", *range(block_count))]


def _in_trips(redis: Any, command: str, calls: list[tuple[Any, ...]], size: int = _BLOCKS_PER_TRIP) -> Iterator[Any]:
    for start in range(0, len(calls), size):
        pipeline = redis.pipeline(transaction=False)
        for arguments in calls[start : start + size]:
            getattr(pipeline, command)(*arguments)
        yield from pipeline.execute()
