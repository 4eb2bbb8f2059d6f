"""The API process: a replica, the routes and the gate, on granian."""

import asyncio
import logging
import os
import signal

from granian.constants import HTTPModes, Interfaces
from granian.server.embed.asyncio import Server

from w2v_stream.errors import InputError
from w2v_stream.runtime.api import create_app
from w2v_stream.runtime.gate import Gate, is_loopback
from w2v_stream.runtime.metrics import registry_of
from w2v_stream.runtime.ports import free_address
from w2v_stream.runtime.replica import Replica
from w2v_stream.runtime.settings import ApiSettings, Settings
from w2v_stream.storage.redis_store import RedisStore
from w2v_stream.storage.snapshots import FolderStore, SnapshotStore

log = logging.getLogger(__name__)


def run_api(settings: Settings) -> None:
    """Serve from Redis, or from the folder where none is set, until SIGTERM or SIGINT."""
    api = settings.api
    if api.key is None and not is_loopback(api.host):
        raise InputError(f"serving on {api.host} needs an API key: set W2V_API_KEY to 16 or more characters")
    store = _store(settings)
    address = free_address(api.host, api.port)
    replica = Replica(store)
    replica.following.start()
    log.info("following %s, and answering on %s port %d", store, address, api.port)
    asyncio.run(_serve(application(replica, api), address, api.port))
    # Granian's threads can abort a Python that is shutting down, and a replica has nothing to save.
    os._exit(0)


def application(replica: Replica, api: ApiSettings) -> Gate:
    registry = registry_of(replica)
    return Gate(create_app(replica, api, registry), api.key.get_secret_value() if api.key else None, registry)


def _store(settings: Settings) -> SnapshotStore:
    if settings.redis.url:
        return RedisStore(settings.redis.url.get_secret_value(), settings.name)
    if not settings.folder.is_dir():
        raise InputError(f"{settings.folder} is not a folder: name a model folder, or give --redis URL")
    return FolderStore(settings.folder)


async def _serve(app: Gate, address: str, port: int) -> None:
    server = Server(
        app, address, port, interface=Interfaces.ASGINL, http=HTTPModes.http1, websockets=False, backlog=1024,
        log_enabled=False,
    )  # fmt: skip
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, server.stop)
    await server.serve()
