"""One process of the API: a replica of its own, the routes and the gate."""

import gc
import multiprocessing
import os
import signal
import threading
import time

from prometheus_client import generate_latest

from w2v_stream.runtime.http.api import create_app
from w2v_stream.runtime.http.board import Board, Seat
from w2v_stream.runtime.http.gate import Gate
from w2v_stream.runtime.http.intake import events_route
from w2v_stream.runtime.http.server import STOP_SECONDS
from w2v_stream.runtime.logs import start_logging
from w2v_stream.runtime.metrics import registry_of
from w2v_stream.runtime.periodic import Periodic
from w2v_stream.runtime.replica import Replica
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.snapshots import SnapshotStore

_POST_SECONDS = 0.5


class Status:
    """This worker's part in what is told of the whole server."""

    def __init__(self, seat: Seat, replica: Replica) -> None:
        self._seat, self._replica, self._registry = seat, replica, registry_of(replica)
        self._posting = threading.Lock()

    def post(self) -> None:
        with self._posting:
            self.all_loaded()
            self._seat.post(self._registry.collect())

    def all_loaded(self) -> bool:
        if self._replica.current is not None:
            self._seat.mark_loaded()
        return self._seat.all_loaded

    def metrics(self) -> bytes:
        self.post()
        return generate_latest(self._seat)


def start(settings: Settings, store: SnapshotStore, board: Board) -> Gate:
    """Granian listens for this worker once this returns."""
    start_logging()
    threading.Thread(target=_end_with_parent, name="watching the parent", daemon=True).start()
    seat, replica = Seat(board), Replica(store)
    if seat.all_loaded:  # it replaces a worker of a server that has said it is ready
        replica.following.attempt()
    status = Status(seat, replica)
    app = create_app(replica, settings.api, status, events_route(settings, replica))
    gc.freeze()  # or each full collection would hold up answers to walk through every module
    replica.following.start()
    Periodic("posting metrics", status.post, _POST_SECONDS).start()
    return Gate(app, settings.api.key, seat)


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, which would go on holding the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        for number in (signal.SIGTERM, signal.SIGKILL):
            os.kill(os.getpid(), number)
            time.sleep(STOP_SECONDS)
