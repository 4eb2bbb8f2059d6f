"""The HTTP routes. They answer from memory, on the event loop: a query is shorter than a hop to a thread."""

import logging
from collections.abc import Sequence
from typing import Annotated, Any, Protocol

from litestar import Litestar, Request, Response, get, post
from litestar.connection import ASGIConnection
from litestar.exceptions import HTTPException, ServiceUnavailableException
from litestar.handlers import BaseRouteHandler, HTTPRouteHandler
from litestar.params import Parameter
from prometheus_client import CONTENT_TYPE_LATEST

from w2v_stream.errors import InputError, NotReadyError, UnknownItemError
from w2v_stream.retrieval.affinity import by_candidate
from w2v_stream.retrieval.asking import typed_ids
from w2v_stream.retrieval.conditions import Where, where_of
from w2v_stream.retrieval.filters import Filters
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.retrieval.space import Results
from w2v_stream.runtime.http.manual import assets, openapi_config
from w2v_stream.runtime.http.messages import (
    AllowParameter,
    AttributesParameter,
    Batch,
    DenyParameter,
    ExactParameter,
    Features,
    FeaturesRequest,
    Item,
    ItemParameter,
    Items,
    RankRequest,
    Readiness,
    RecommendBatchRequest,
    RecommendRequest,
    SimilarBatchRequest,
    Similarity,
    Vector,
    WhereParameter,
)
from w2v_stream.runtime.replica import Replica
from w2v_stream.runtime.settings import ApiSettings

log = logging.getLogger(__name__)

_SHORTCUT = {"shortcut": True}  # see shortcut.py


class Status(Protocol):
    """Of all the server's workers."""

    def all_loaded(self) -> bool: ...

    def metrics(self) -> bytes: ...


def create_app(replica: Replica, limits: ApiSettings, status: Status, events: HTTPRouteHandler) -> Litestar:
    def checked_k(k: int) -> int:
        if not 1 <= k <= limits.max_k:
            raise InputError(f"k must be from 1 to {limits.max_k}")
        return k

    def checked_ids(name: str, ids: Sequence[str | int]) -> list[str]:
        if len(ids) > limits.max_list:
            raise InputError(f"{name} may hold at most {limits.max_list} ids")
        return list(map(str, ids))

    def checked_batch(queries: int, k: int) -> int:
        """A batch holds up the worker's other requests, so its results are bounded too."""
        if queries > limits.max_batch or queries * checked_k(k) > 10 * limits.max_k:
            raise InputError(f"a batch may hold at most {limits.max_batch} queries, for {10 * limits.max_k} results")
        return k

    def filters(where: Where | None, allow: Sequence[str | int] | None, deny: Sequence[str | int] | None) -> Filters:
        if where and sum(len(value) if isinstance(value, list) else 1 for value in where.values()) > limits.max_list:
            raise InputError(f"where may hold at most {limits.max_list} values")
        return Filters(
            where=where, allow=allow and checked_ids("allow", allow), deny=deny and checked_ids("deny", deny)
        )

    def url_filters(snapshot: Snapshot, where: list[str] | None, *ids: list[str] | None) -> Filters:
        return filters(where_of(where), *(typed_ids(texts, snapshot) for texts in ids))

    @get("/v1/similar", opt=_SHORTCUT, summary="The items nearest to an item, or to a sum of items")
    async def similar(
        item: Annotated[str | None, Parameter(description="An item's id")] = None,
        positive: Annotated[list[str] | None, Parameter(description="Items whose vectors are added")] = None,
        negative: Annotated[list[str] | None, Parameter(description="Items whose vectors are taken away")] = None,
        k: int = 10,
        where: WhereParameter = None,
        allow: AllowParameter = None,
        deny: DenyParameter = None,
        attributes: AttributesParameter = False,
        exact: ExactParameter = False,
    ) -> Items:
        with replica as (head, snapshot):
            plus = ([] if item is None else [item]) + checked_ids("positive", positive or [])
            minus = checked_ids("negative", negative or [])
            scored = snapshot.similar(
                plus, checked_k(k), negative=minus, exact=exact, **url_filters(snapshot, where, allow, deny)
            )
            return Items(_items(snapshot, scored, attributes), head.generation)

    @get("/v1/search", opt=_SHORTCUT, summary="The items nearest to a search query that the model has learnt")
    async def search(
        q: Annotated[str, Parameter(description="The query's text")],
        k: int = 10,
        where: WhereParameter = None,
        allow: AllowParameter = None,
        deny: DenyParameter = None,
        attributes: AttributesParameter = False,
        exact: ExactParameter = False,
    ) -> Items:
        with replica as (head, snapshot):
            scored = snapshot.search(q, checked_k(k), exact=exact, **url_filters(snapshot, where, allow, deny))
            return Items(_items(snapshot, scored, attributes), head.generation)

    @get("/v1/similarity", opt=_SHORTCUT, summary="The cosine of two items' vectors")
    async def similarity(a: ItemParameter, b: ItemParameter) -> Similarity:
        with replica as (head, snapshot):
            return Similarity(snapshot.similarity(a, b), head.generation)

    @post("/v1/recommend", opt=_SHORTCUT, status_code=200, summary="What a session is likely to want next")
    async def recommend(data: RecommendRequest) -> Items:
        with replica as (head, snapshot):
            session = checked_ids("session", data.session)
            scored = snapshot.recommend(
                session, checked_k(data.k), data.repeats, exact=data.exact, **filters(data.where, data.allow, data.deny)
            )
            return Items(_items(snapshot, scored, data.attributes, session if data.explain else None), head.generation)

    @post("/v1/similar/batch", opt=_SHORTCUT, status_code=200, summary="The nearest items to each of several")
    async def similar_batch(data: SimilarBatchRequest) -> Batch:
        k = checked_batch(len(data.items), data.k)
        with replica as (head, snapshot):
            found = snapshot.similar_batch(data.items, k, **filters(data.where, data.allow, data.deny))
            return _batch(snapshot, found, data.attributes, head.generation)

    @post("/v1/recommend/batch", opt=_SHORTCUT, status_code=200, summary="Recommendations for each of several sessions")
    async def recommend_batch(data: RecommendBatchRequest) -> Batch:
        k, sessions = checked_batch(len(data.sessions), data.k), [checked_ids("session", ids) for ids in data.sessions]
        with replica as (head, snapshot):
            found = snapshot.recommend_batch(sessions, k, data.repeats, **filters(data.where, data.allow, data.deny))
            return _batch(snapshot, found, data.attributes, head.generation)

    @post("/v1/rank", opt=_SHORTCUT, status_code=200, summary="The caller's own candidates, best first for a session")
    async def rank(data: RankRequest) -> Items:
        with replica as (head, snapshot):
            session = checked_ids("session", data.session)
            scored = snapshot.rank(
                checked_ids("candidates", data.candidates), session, **filters(data.where, data.allow, data.deny)
            )
            return Items(_items(snapshot, scored, data.attributes, session if data.explain else None), head.generation)

    @post(
        "/v1/features",
        opt=_SHORTCUT,
        status_code=200,
        summary="Candidates beside a user's histories and type",
    )
    async def features(data: FeaturesRequest) -> Features:
        with replica as (head, snapshot):
            ids = checked_ids("candidates", data.candidates)
            histories = {name: checked_ids("a history", history) for name, history in data.histories.items()}
            return Features(by_candidate(ids, snapshot.features(ids, histories, data.user)), head.generation)

    @get("/v1/vector", opt=_SHORTCUT, summary="An item's vector")
    async def vector(item: ItemParameter) -> Vector:
        with replica as (head, snapshot):
            return Vector(item, snapshot.vector(item).tolist(), head.generation)

    @get("/healthz", summary="200 while the process runs")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @get("/readyz", summary="200 once every worker has a snapshot to answer from")
    async def readyz() -> Readiness:
        with replica as (head, snapshot):
            if not status.all_loaded():
                raise ServiceUnavailableException("another worker is still loading its first snapshot")
            return Readiness(head.generation, len(snapshot), snapshot.events, replica.following.problem is None)

    @get("/metrics", include_in_schema=False)
    async def metrics() -> Response[bytes]:
        return Response(status.metrics(), headers={"content-type": CONTENT_TYPE_LATEST})

    return Litestar(
        [
            similar,
            similar_batch,
            recommend_batch,
            search,
            similarity,
            recommend,
            rank,
            features,
            vector,
            healthz,
            readyz,
            metrics,
            events,
            assets(),
        ],
        guards=[_refuse_unknown_parameters],
        exception_handlers={Exception: _refusal},
        request_max_body_size=limits.max_body_bytes,
        openapi_config=openapi_config(),
        logging_config=None,
    )


def _refuse_unknown_parameters(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    """A misspelt filter must not be passed over."""
    known = handler.parsed_fn_signature.parameters
    if handler.opt.get("shortcut") and (unknown := [name for name in connection.query_params if name not in known]):
        raise InputError(f"unknown parameter {unknown[0][:60]!r}: see /docs; attributes go in where=NAME=VALUE")


def _items(snapshot: Snapshot, scored: Results, attributes: bool, session: list[str] | None = None) -> list[Item]:
    """With a session, the scores are explained."""
    known = [item for item, _ in scored if item in snapshot] if session is not None else []
    signals = dict(zip(known, snapshot.explain(known, session or []), strict=True)) if known else {}
    items = [Item(item, score, signals.get(item)) for item, score in scored]
    if attributes:
        for item, found in zip(items, snapshot.attributes(item.id for item in items), strict=True):
            item.attributes = found
    return items


def _batch(snapshot: Snapshot, found: Sequence[Results | None], attributes: bool, generation: int) -> Batch:
    return Batch([None if scored is None else _items(snapshot, scored, attributes) for scored in found], generation)


def _refusal(_: Request[Any, Any, Any], error: Exception) -> Response[dict[str, str]]:
    """Every refusal is `{"error": "one line"}`."""
    match error:
        case UnknownItemError():
            status, message = 404, str(error)
        case InputError():
            status, message = 400, str(error)
        case NotReadyError():
            status, message = 503, str(error)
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
