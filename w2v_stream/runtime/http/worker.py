"""One process of the API: a replica of its own, the routes and the gate."""

import gc
import multiprocessing
import os
import signal
import threading
import time

from litestar import Litestar

from w2v_stream.runtime.http.board import Board, Seat
from w2v_stream.runtime.http.gate import Gate
from w2v_stream.runtime.http.health import Health, health_routes
from w2v_stream.runtime.http.intake import events_route
from w2v_stream.runtime.http.manual import assets, describe_refusals, openapi_config
from w2v_stream.runtime.http.queries import query_routes
from w2v_stream.runtime.http.refusals import refusals
from w2v_stream.runtime.http.server import STOP_SECONDS
from w2v_stream.runtime.page.curves import SAMPLE_SECONDS, Curves
from w2v_stream.runtime.page.routes import page_routes
from w2v_stream.runtime.periodic import Periodic
from w2v_stream.runtime.replica import Replica
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.snapshots import SnapshotStore

_POST_SECONDS = 0.5


def start(settings: Settings, store: SnapshotStore, board: Board) -> Gate:
    """Granian listens for this worker once this returns."""
    threading.Thread(target=_end_with_parent, name="watching the parent", daemon=True).start()
    seat, replica = Seat(board), Replica(store)
    if seat.all_loaded:  # it replaces a worker of a server that has said it is ready
        replica.following.attempt()
    health, curves = Health(seat, replica), Curves(replica)
    app = Litestar(
        [
            query_routes(replica, settings.api),
            events_route(settings, replica),
            health_routes(health, replica, settings.api.key),
            page_routes(replica, curves),
            assets(),
        ],
        exception_handlers={Exception: refusals(replica)},
        request_max_body_size=settings.api.max_body_bytes,
        openapi_config=openapi_config(),
        logging_config=None,
    )
    describe_refusals(app)
    gc.freeze()  # or each full collection would hold up answers to walk through every module
    replica.following.start()
    Periodic("posting metrics", health.post, _POST_SECONDS).start()
    Periodic("sampling the curves", curves.sample, SAMPLE_SECONDS).start()
    return Gate(app, settings.api.key, seat)


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, which would go on holding the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        for number in (signal.SIGTERM, signal.SIGKILL):
            os.kill(os.getpid(), number)
            time.sleep(STOP_SECONDS)
