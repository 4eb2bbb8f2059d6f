"""The API's first process. It checks the settings, and has granian keep the workers running."""

import logging
import os
import signal
import sys
from functools import partial
from multiprocessing import resource_tracker, util
from typing import Any, cast

from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

from w2v_stream.errors import InputError, W2VError
from w2v_stream.runtime.http.board import Board
from w2v_stream.runtime.logs import start_logging
from w2v_stream.runtime.ports import free_address, is_loopback
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.redis_store import RedisStore
from w2v_stream.storage.snapshots import FolderStore, SnapshotStore

log = logging.getLogger(__name__)

STOP_SECONDS = 5
_CONNECTIONS = 1024  # for each worker


class _OnceReady:
    """True once the server has been ready. Before that, a worker's successor would most likely end in the same way."""

    def __init__(self, board: Board) -> None:
        self._board = board

    def __bool__(self) -> bool:
        return all(self._board.loaded)


def run_api(settings: Settings) -> None:
    """Serve from Redis, or from the folder where none is set, until SIGTERM or SIGINT."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # until granian takes over: helper processes must end too
    api = settings.api
    if api.key is None and not is_loopback(api.host):
        raise InputError(f"serving on {api.host} needs an API key: set W2V_API_KEY to 16 or more characters")
    if api.write_key:  # tell of bad settings now, and not at the first write
        from w2v_stream.events.roles import rule_of

        settings.kafka.checked_client()
        rule_of(settings.columns)
    store, address = store_of(settings), free_address(api.host, api.port)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or drawing the map would take every core from the workers
    board = Board(api.workers)
    server = Granian(
        "w2v-stream",
        address,
        api.port,
        interface=Interfaces.ASGINL,
        http=HTTPModes.http1,
        websockets=False,
        workers=api.workers,
        backpressure=_CONNECTIONS,
        respawn_failed_workers=cast(bool, _OnceReady(board)),  # it is asked whenever a worker ends
        workers_kill_timeout=STOP_SECONDS,
        log_level=LogLevels.warning,
        log_dictconfig={"handlers": {}, "loggers": {"_granian": {}}},  # its lines go the way of ours
    )
    # Granian takes SIGHUP as a call to reload, and so would outlive its terminal.
    server.on_startup(partial(signal.signal, signal.SIGHUP, signal.getsignal(signal.SIGHUP)))
    # Python starts a helper process beside the workers, and not all its versions wait for that one's end.
    util.Finalize(None, resource_tracker._resource_tracker._stop, exitpriority=-1)  # type: ignore[attr-defined]
    log.info("following %s, and answering on %s port %d", store, address, api.port)
    try:
        server.serve(target_loader=partial(_start_worker, settings, board), wrap_loader=False)
    except SystemExit as end:
        if not end.code:
            raise
        cause = board.failure.value.decode(errors="replace") or "it crashed or was killed, perhaps for lack of memory"
        raise W2VError(f"a worker of the API cannot run: {cause}") from None


def store_of(settings: Settings) -> SnapshotStore:
    if settings.redis.url:
        return RedisStore(settings.redis.url.get_secret_value(), settings.name)
    if not settings.folder.is_dir():
        raise InputError(f"{settings.folder} is not a folder: name a model folder, or give --redis URL")
    return FolderStore(settings.folder)


def _start_worker(settings: Settings, board: Board) -> Any:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # while it starts, Ctrl-C is for the first process to handle
    start_logging(settings.log)
    try:
        from w2v_stream.runtime.http.worker import start  # the first process does without the kernels and the routes

        return start(settings, store_of(settings), board)
    except Exception as error:
        log.error("this worker cannot start: %s", error, exc_info=not isinstance(error, W2VError))
        board.failure.value = f"{type(error).__name__}: {error}".encode(errors="replace")[: len(board.failure)]
        sys.exit(1)
