"""The routes for probes and for Prometheus. Any worker answers for all."""

import threading
from typing import Any

from litestar import Request, Response, Router, get
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import SecretStr

from w2v_stream.errors import NotReadyError
from w2v_stream.runtime.http.access import denial
from w2v_stream.runtime.http.board import Seat
from w2v_stream.runtime.http.messages import Readiness, Refusal
from w2v_stream.runtime.http.refusals import generation_of
from w2v_stream.runtime.metrics import registry_of
from w2v_stream.runtime.replica import Replica


class Health:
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


def health_routes(health: Health, replica: Replica, key: SecretStr | None) -> Router:
    @get("/healthz", opt={"open": True}, summary="200 while the process runs")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @get("/readyz", opt={"open": True}, summary="200 once every worker has a snapshot to answer from")
    async def readyz(request: Request[Any, Any, Any]) -> Response[Readiness]:
        problems = replica.problems
        if problems and denial(request.scope, key):  # they name hosts and folders
            problems = ["Something is wrong. Ask with the API key to see what."]
        try:
            with replica as (head, snapshot):
                if not health.all_loaded():
                    raise NotReadyError("another worker is still loading its first snapshot")
                is_following = replica.following.problem is None
                return Response(Readiness(head.generation, len(snapshot), snapshot.events, is_following, problems))
        except NotReadyError as error:
            return Response[Any](Refusal(str(error), generation_of(replica), problems), status_code=503)

    @get("/metrics", include_in_schema=False)
    async def metrics() -> Response[bytes]:
        return Response(health.metrics(), headers={"content-type": CONTENT_TYPE_LATEST})

    return Router("/", route_handlers=[healthz, readyz, metrics])
