"""The two forms in which Redis itself can say what is similar to an item. Each is one key, so it is lost as a whole."""

from abc import ABC, abstractmethod
from typing import Any, Literal

import msgspec
import redis

from w2v_stream.errors import StorageError
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.storage.connection import Connection

Kind = Literal["auto", "vectors", "lists"]
_PER_TRIP = 200  # keeps Redis's other clients from waiting


class Target(ABC):
    """Takes redis-py's client. An item's entry names `width` other items at most."""

    width = 0

    def __init__(self, client: Any, key: str) -> None:
        self._redis, self.key = client, key

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def read(self) -> dict[str, list[str]]:
        """The items that are there, with those that each one's entry names."""

    @abstractmethod
    def _write(self, snapshot: Snapshot, ids: list[str]) -> list[list[str]]: ...

    @abstractmethod
    def _remove(self, ids: list[str]) -> None: ...

    def write(self, snapshot: Snapshot, ids: list[str]) -> list[list[str]]:
        """Returns the items that each entry names."""
        return [named for trip in _trips(ids) for named in self._write(snapshot, trip)]

    def remove(self, ids: list[str]) -> None:
        for trip in _trips(ids):
            self._remove(trip)


class VectorSet(Target):
    def count(self) -> int:
        return int(self._redis.execute_command("VCARD", self.key))

    def read(self) -> dict[str, list[str]]:
        members = self._redis.execute_command("VRANDMEMBER", self.key, self.count())
        return {member.decode(): [] for member in members}

    def _write(self, snapshot: Snapshot, ids: list[str]) -> list[list[str]]:
        pipeline = self._redis.pipeline(transaction=False)
        for item in ids:
            pipeline.execute_command("VADD", self.key, "FP32", snapshot.vector(item).astype("<f4").tobytes(), item)
        return [[] for _ in pipeline.execute()]

    def _remove(self, ids: list[str]) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        for item in ids:
            pipeline.execute_command("VREM", self.key, item)
        pipeline.execute()


class Lists(Target):
    """A hash from each id to the JSON `[[id, cosine], ...]`."""

    def __init__(self, client: Any, key: str, k: int) -> None:
        super().__init__(client, key)
        self.width = k

    def count(self) -> int:
        return int(self._redis.hlen(self.key))

    def read(self) -> dict[str, list[str]]:
        entries = self._redis.hscan_iter(self.key, count=_PER_TRIP)
        return {item.decode(): [other for other, _ in msgspec.json.decode(text)] for item, text in entries}

    def _write(self, snapshot: Snapshot, ids: list[str]) -> list[list[str]]:
        found = snapshot.similar_batch(ids, self.width)
        lists = [[(other, round(cosine, 4)) for other, cosine in results or ()] for results in found]
        self._redis.hset(self.key, mapping=dict(zip(ids, map(msgspec.json.encode, lists), strict=True)))
        return [[other for other, _ in results] for results in lists]

    def _remove(self, ids: list[str]) -> None:
        self._redis.hdel(self.key, *ids)


def open_target(connection: Connection, kind: Kind, k: int, model_id: str) -> Target:
    """What was mirrored of another model, in the other form or with another k, is deleted."""
    vectors, lists, about = map(connection.key, ("vectors", "similar", "mirrored"))
    with connection.using() as client:
        has_sets = kind != "lists" and _has_vector_sets(client, vectors)
        if kind == "vectors" and not has_sets:
            raise StorageError(f"{connection} has no vector sets, which came with Redis 8: set mirror.kind to lists")
        target = VectorSet(client, vectors) if has_sets else Lists(client, lists, k)
        wanted = msgspec.json.encode({"version": 1, "model_id": model_id, "key": target.key, "k": target.width})
        if client.get(about) != wanted:
            client.unlink(vectors)
            client.unlink(lists)
            client.set(about, wanted)
    return target


def prolong(connection: Connection, target: Target, seconds: int) -> None:
    """A mirror that nobody keeps would serve hidden items for ever, so its keys expire."""
    with connection.using() as client:
        for key in (target.key, connection.key("mirrored")):
            client.expire(key, seconds)


def _has_vector_sets(client: Any, key: str) -> bool:
    try:
        client.execute_command("VCARD", key)
    except redis.RedisError as error:
        if "unknown command" in str(error) or "command doesn't exist" in str(error):  # the second is a cluster client's
            return False
        raise
    return True


def _trips(ids: list[str]) -> list[list[str]]:
    return [ids[start : start + _PER_TRIP] for start in range(0, len(ids), _PER_TRIP)]
