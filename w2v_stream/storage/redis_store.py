"""Snapshots in Redis. Values are small, and every command names one key, so none crosses a cluster's slots."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from w2v_stream.errors import InputError, StorageError
from w2v_stream.storage import blocks
from w2v_stream.storage.blocks import Arrays, DamagedError, Manifest
from w2v_stream.storage.snapshots import Head

_TIMEOUT_SECONDS = 5
_BLOCKS_PER_TRIP = 16  # bounds the buffers of both ends


class RedisStore:
    """The snapshots of the model called `name`."""

    def __init__(self, url: str, name: str) -> None:
        try:
            self._redis: Any = redis.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 1),  # enough to replace a stale connection; callers come back by themselves
            )
        except ValueError:
            # The cause is left out: it may quote the password.
            raise InputError("redis.url must look like redis://[:PASSWORD@]HOST:PORT, or rediss:// for TLS") from None
        self._name = name

    def __str__(self) -> str:
        return f"Redis (model {self._name!r})"

    def head(self) -> Head | None:
        with self._reporting():
            pointer = self._redis.get(self._key("current"))
        return None if pointer is None else blocks.decode(pointer, Head, self)

    def read(self) -> tuple[Head, Arrays]:
        head = self.head()
        if head is None:
            raise StorageError(f"{self} holds no snapshot")
        with self._reporting():
            encoded = self._redis.get(self._key(head.generation, "manifest"))
            manifest = blocks.decode(encoded or b"", Manifest[Head], self)
            arrays, parts = blocks.allocate(manifest)
            for trip in _trips(len(parts)):
                pipeline = self._redis.pipeline(transaction=False)
                for number in trip:
                    pipeline.get(self._key(head.generation, number))
                for number, value in zip(trip, pipeline.execute(), strict=True):
                    if value is None or len(value) != len(parts[number]):
                        raise DamagedError(f"{self} is damaged: block {number} is missing or cut short")
                    parts[number][:] = value
        blocks.verify(manifest, parts, self)
        return head, arrays

    def publish(self, head: Head, arrays: Arrays) -> None:
        manifest, parts = blocks.split(head, arrays)
        with self._reporting():
            self._unlink_all_but_current()
            # Listed before it is written, so that the next publish finds the remains of one that broke off.
            self._redis.hset(self._key("generations"), head.generation, len(parts))
            for trip in _trips(len(parts)):
                pipeline = self._redis.pipeline(transaction=False)
                for number in trip:
                    pipeline.set(self._key(head.generation, number), parts[number])
                pipeline.execute()
            self._redis.set(self._key(head.generation, "manifest"), msgspec.json.encode(manifest))
            self._redis.set(self._key("current"), msgspec.json.encode(head))

    def holds(self, head: Head) -> bool:
        with self._reporting():
            count = self._redis.hget(self._key("generations"), head.generation)
            if count is None or self.head() != head:
                return False
            pipeline = self._redis.pipeline(transaction=False)
            for key in self._keys_of(head.generation, int(count)):
                pipeline.exists(key)
            return all(pipeline.execute())

    def _unlink_all_but_current(self) -> None:
        """Done before a publish, not after: readers of the generation before get a whole interval to finish."""
        try:
            current = self.head()
        except DamagedError:
            current = None
        pipeline = self._redis.pipeline(transaction=False)
        for generation, count in self._redis.hgetall(self._key("generations")).items():
            if current is None or int(generation) != current.generation:
                for key in self._keys_of(int(generation), int(count)):
                    pipeline.unlink(key)
                pipeline.hdel(self._key("generations"), generation)
        pipeline.execute()

    def _key(self, *parts: object) -> str:
        return ":".join(map(str, ("w2v", self._name, *parts)))

    def _keys_of(self, generation: int, block_count: int) -> list[str]:
        return [self._key(generation, part) for part in ("manifest", *range(block_count))]

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise StorageError(f"cannot use {self}: {error}") from error


def _trips(count: int) -> Iterator[range]:
    return (range(count)[start : start + _BLOCKS_PER_TRIP] for start in range(0, count, _BLOCKS_PER_TRIP))
