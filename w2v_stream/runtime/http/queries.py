"""The query routes. They answer from memory, on the event loop: a query is shorter than a hop to a thread."""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from litestar import Request, Router, get, post
from litestar.params import Parameter

from w2v_stream.attributes import MAX_ATTRIBUTES
from w2v_stream.errors import InputError
from w2v_stream.retrieval.affinity import by_candidate
from w2v_stream.retrieval.asking import typed_ids
from w2v_stream.retrieval.conditions import Where, where_of
from w2v_stream.retrieval.filters import Filters
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.retrieval.space import Results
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
    RecommendBatchRequest,
    RecommendRequest,
    SimilarBatchRequest,
    Similarity,
    Vector,
    WhereParameter,
)
from w2v_stream.runtime.replica import Replica
from w2v_stream.runtime.settings import ApiSettings


def query_routes(replica: Replica, limits: ApiSettings) -> Router:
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
        if where and len(where) > MAX_ATTRIBUTES:
            raise InputError(f"where may name at most {MAX_ATTRIBUTES} attributes")
        if where and sum(len(value) if isinstance(value, list) else 1 for value in where.values()) > limits.max_list:
            raise InputError(f"where may hold at most {limits.max_list} values")
        return Filters(
            where=where, allow=allow and checked_ids("allow", allow), deny=deny and checked_ids("deny", deny)
        )

    def url_filters(snapshot: Snapshot, where: list[str] | None, *ids: list[str] | None) -> Filters:
        return filters(where_of(where), *(typed_ids(texts, snapshot) for texts in ids))

    @get("/v1/similar", summary="The items nearest to an item, or to a sum of items")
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

    @get("/v1/search", summary="The items nearest to a search query that the model has learnt")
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

    @get("/v1/similarity", summary="The cosine of two items' vectors")
    async def similarity(a: ItemParameter, b: ItemParameter) -> Similarity:
        with replica as (head, snapshot):
            return Similarity(snapshot.similarity(a, b), head.generation)

    @post("/v1/recommend", status_code=200, summary="What a session is likely to want next")
    async def recommend(data: RecommendRequest) -> Items:
        with replica as (head, snapshot):
            session = checked_ids("session", data.session)
            scored = snapshot.recommend(
                session, checked_k(data.k), data.repeats, exact=data.exact, **filters(data.where, data.allow, data.deny)
            )
            return Items(_items(snapshot, scored, data.attributes, session if data.explain else None), head.generation)

    @post("/v1/similar/batch", status_code=200, summary="The nearest items to each of several")
    async def similar_batch(data: SimilarBatchRequest) -> Batch:
        k = checked_batch(len(data.items), data.k)
        with replica as (head, snapshot):
            found = snapshot.similar_batch(data.items, k, **filters(data.where, data.allow, data.deny))
            return _batch(snapshot, found, data.attributes, head.generation)

    @post("/v1/recommend/batch", status_code=200, summary="Recommendations for each of several sessions")
    async def recommend_batch(data: RecommendBatchRequest) -> Batch:
        k, sessions = checked_batch(len(data.sessions), data.k), [checked_ids("session", ids) for ids in data.sessions]
        with replica as (head, snapshot):
            found = snapshot.recommend_batch(sessions, k, data.repeats, **filters(data.where, data.allow, data.deny))
            return _batch(snapshot, found, data.attributes, head.generation)

    @post("/v1/rank", status_code=200, summary="The caller's own candidates, best first for a session")
    async def rank(data: RankRequest) -> Items:
        with replica as (head, snapshot):
            session = checked_ids("session", data.session)
            scored = snapshot.rank(
                checked_ids("candidates", data.candidates), session, **filters(data.where, data.allow, data.deny)
            )
            return Items(_items(snapshot, scored, data.attributes, session if data.explain else None), head.generation)

    @post("/v1/features", status_code=200, summary="Candidates beside a user's histories and type")
    async def features(data: FeaturesRequest) -> Features:
        with replica as (head, snapshot):
            ids = checked_ids("candidates", data.candidates)
            histories = {name: checked_ids("a history", history) for name, history in data.histories.items()}
            return Features(by_candidate(ids, snapshot.features(ids, histories, data.user)), head.generation)

    @get("/v1/vector", summary="An item's vector")
    async def vector(item: ItemParameter) -> Vector:
        with replica as (head, snapshot):
            return Vector(item, snapshot.vector(item).tolist(), head.generation)

    handlers = [similar, similar_batch, search, similarity, recommend, recommend_batch, rank, features, vector]
    return Router("/", route_handlers=handlers, before_request=_refuse_loose, opt={"shortcut": True})


async def _refuse_loose(request: Request[Any, Any, Any]) -> None:
    """The framework would pass over a misspelt filter, and read `"allow": "null"` as none."""
    known = request.route_handler.parsed_fn_signature.parameters
    if unknown := [name for name in request.query_params if name not in known]:
        raise InputError(f"unknown parameter {unknown[0][:60]!r}: see /docs; attributes go in where=NAME=VALUE")
    if "data" in known:
        try:
            msgspec.json.decode(await request.body(), type=known["data"].annotation)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"the body cannot be used: {error}") from None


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
