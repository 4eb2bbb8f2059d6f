"""A connection to Redis, Valkey or a cluster of either."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from w2v_stream.errors import InputError, StorageError

_OPTIONS: dict[str, Any] = {
    "socket_timeout": 5,
    "socket_connect_timeout": 5,
    "retry": Retry(NoBackoff(), 1),  # enough to replace a stale connection; callers come back by themselves
}
_BAD_URL = "redis.url must look like redis://[:PASSWORD@]HOST:PORT, or rediss:// for TLS; percent-encode the password"


class Connection:
    """For the keys of the model called `name`. It connects on first use, and the URL may name any node of a cluster.

    Every command must name a single key, so that none crosses a cluster's slots.
    """

    def __init__(self, url: str, name: str) -> None:
        try:
            self._node = redis.Redis.from_url(url, **_OPTIONS)
            # With a bare / ? or # in it, a password would be taken for the address, which errors quote.
            if "@" in url and any(mark in url.partition("//")[2].rpartition("@")[0] for mark in "/?#"):
                raise ValueError
        except (ValueError, TypeError):
            raise InputError(_BAD_URL) from None  # the cause may quote the password
        self._url, self._name = url, name
        self._client: Any = None

    def __str__(self) -> str:
        return f"Redis (model {self._name!r})"

    def key(self, *parts: object) -> str:
        return ":".join(map(str, ("w2v", self._name, *parts)))

    @contextmanager
    def using(self) -> Iterator[Any]:
        """redis-py's client. What goes wrong with it becomes a StorageError."""
        try:
            if self._client is None:
                self._client = redis.RedisCluster.from_url(self._url, **_OPTIONS) if self._is_cluster() else self._node
            yield self._client
        except (redis.RedisError, RedisClusterException) as error:
            cause = str(error).rpartition(" of pipeline caused error: ")[2]  # before it come the command's bytes
            raise StorageError(f"cannot use {self}: {cause:.250}") from error

    def close(self) -> None:
        for client in filter(None, (self._client, self._node)):
            client.close()

    def _is_cluster(self) -> bool:
        try:
            self._node.execute_command("CLUSTER SLOTS")  # type: ignore[no-untyped-call]
        except redis.ResponseError:
            return False
        return True
