"""The HTTP routes. They answer from memory, on the event loop: a query is shorter than a hop to a thread."""

import logging
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated, Any

import msgspec
from litestar import Litestar, Request, Response, get, post
from litestar.exceptions import HTTPException, ServiceUnavailableException
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import SwaggerRenderPlugin
from litestar.params import Parameter
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from w2v_stream.errors import InputError, UnknownItemError
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.runtime.replica import Replica
from w2v_stream.runtime.settings import ApiSettings

log = logging.getLogger(__name__)

Ids = list[str | int]  # 42 and "42" are one id
ItemParameter = Annotated[str, Parameter(description="An item's id")]


class RecommendRequest(msgspec.Struct, forbid_unknown_fields=True):
    session: Annotated[Ids, msgspec.Meta(description="The session's items, oldest first")]
    k: int = 20
    repeats: Annotated[bool, msgspec.Meta(description="Whether the session's own items may return")] = False
    explain: Annotated[bool, msgspec.Meta(description="Whether to give each signal's share of each score")] = False


class RankRequest(msgspec.Struct, forbid_unknown_fields=True):
    candidates: Ids
    session: Ids
    explain: bool = False


class Item(msgspec.Struct, omit_defaults=True):
    id: str
    score: float
    signals: dict[str, float] | None = None


class Items(msgspec.Struct):
    items: list[Item]
    generation: int


class Similarity(msgspec.Struct):
    similarity: float
    generation: int


class Vector(msgspec.Struct):
    id: str
    vector: list[float]
    generation: int


class Readiness(msgspec.Struct):
    generation: int
    items: int
    events: int
    following: Annotated[bool, msgspec.Meta(description="False while the store cannot be read")]


def create_app(replica: Replica, limits: ApiSettings, registry: CollectorRegistry) -> Litestar:
    def served() -> tuple[int, Snapshot]:
        if replica.current is None:
            cause = "the store cannot be read" if replica.following.problem else "none is published and loaded yet"
            raise ServiceUnavailableException(f"no snapshot to answer from: {cause}")
        head, snapshot = replica.current
        return head.generation, snapshot

    def checked_k(k: int) -> int:
        if not 1 <= k <= limits.max_k:
            raise InputError(f"k must be from 1 to {limits.max_k}")
        return k

    def checked_ids(name: str, ids: Sequence[str | int]) -> list[str]:
        if len(ids) > limits.max_list:
            raise InputError(f"{name} may hold at most {limits.max_list} ids")
        return list(map(str, ids))

    @get("/v1/similar", summary="The items whose vectors are nearest to an item's, or to a sum of items'")
    async def similar(
        item: Annotated[str | None, Parameter(description="An item's id")] = None,
        positive: Annotated[list[str] | None, Parameter(description="Items whose vectors are added")] = None,
        negative: Annotated[list[str] | None, Parameter(description="Items whose vectors are taken away")] = None,
        k: int = 10,
    ) -> Items:
        generation, snapshot = served()
        plus = ([] if item is None else [item]) + checked_ids("positive", positive or [])
        scored = snapshot.similar(plus, checked_k(k), negative=checked_ids("negative", negative or []))
        return Items([Item(*pair) for pair in scored], generation)

    @get("/v1/similarity", summary="The cosine of two items' vectors")
    async def similarity(a: ItemParameter, b: ItemParameter) -> Similarity:
        generation, snapshot = served()
        return Similarity(snapshot.similarity(a, b), generation)

    @post("/v1/recommend", status_code=200, summary="What a session is likely to want next")
    async def recommend(data: RecommendRequest) -> Items:
        generation, snapshot = served()
        session = checked_ids("session", data.session)
        scored = snapshot.recommend(session, checked_k(data.k), repeats=data.repeats)
        return Items(_items(snapshot, scored, session, data.explain), generation)

    @post("/v1/rank", status_code=200, summary="The caller's own candidates, best first for a session")
    async def rank(data: RankRequest) -> Items:
        generation, snapshot = served()
        session = checked_ids("session", data.session)
        scored = snapshot.rank(checked_ids("candidates", data.candidates), session)
        return Items(_items(snapshot, scored, session, data.explain), generation)

    @get("/v1/vector", summary="An item's vector")
    async def vector(item: ItemParameter) -> Vector:
        generation, snapshot = served()
        return Vector(item, snapshot.vector(item).tolist(), generation)

    @get("/healthz", summary="200 while the process runs")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @get("/readyz", summary="200 once there is a snapshot to answer from")
    async def readyz() -> Readiness:
        generation, snapshot = served()
        return Readiness(generation, len(snapshot), snapshot.events, replica.following.problem is None)

    @get("/metrics", include_in_schema=False)
    async def metrics() -> Response[bytes]:
        return Response(generate_latest(registry), headers={"content-type": CONTENT_TYPE_LATEST})

    return Litestar(
        [similar, similarity, recommend, rank, vector, healthz, readyz, metrics],
        exception_handlers={Exception: _refusal},
        request_max_body_size=limits.max_body_bytes,
        openapi_config=OpenAPIConfig(
            "w2v-stream", version("w2v-stream"), path="/docs", render_plugins=[SwaggerRenderPlugin(path="/")]
        ),
        logging_config=None,
    )


def _items(snapshot: Snapshot, scored: Sequence[tuple[str, float]], session: list[str], explain: bool) -> list[Item]:
    known = [item for item, _ in scored if item in snapshot] if explain else []
    signals = dict(zip(known, snapshot.explain(known, session), strict=True)) if known else {}
    return [Item(item, score, signals.get(item)) for item, score in scored]


def _refusal(_: Request[Any, Any, Any], error: Exception) -> Response[dict[str, str]]:
    """Every refusal is `{"error": "one line"}`."""
    match error:
        case UnknownItemError():
            status, message = 404, str(error)
        case InputError():
            status, message = 400, str(error)
        case RecursionError():
            status, message = 400, "the body is nested too deeply"
        case HTTPException(extra=list(fields)) if fields:
            status, message = error.status_code, "; ".join(f"{f.get('key')}: {f.get('message')}" for f in fields)
        case HTTPException():
            status, message = error.status_code, error.detail
        case _:
            log.error("a request failed", exc_info=error)
            status, message = 500, "internal error; the log has the cause"
    return Response({"error": message}, status_code=status, headers=getattr(error, "headers", None))
