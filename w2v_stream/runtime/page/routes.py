"""What the page asks besides the public routes. These are no part of the API, and may change with the page."""

import time
from asyncio import wrap_future
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import msgspec
from litestar import MediaType, Response, Router, get
from litestar.datastructures import CacheControlHeader
from litestar.params import Parameter

from w2v_stream.runtime.page.atlas import Atlas
from w2v_stream.runtime.page.curves import Curves, Sample
from w2v_stream.runtime.page.files import file
from w2v_stream.runtime.page.finder import TITLES, Found, find
from w2v_stream.runtime.replica import Replica

_SEARCH_SECONDS = 2  # with the wait for earlier searches
_LONGEST_SEARCH = 1024


class Status(msgspec.Struct):
    problems: list[str]
    has_learner: bool
    samples: list[Sample]
    titles: tuple[str, ...] = TITLES
    generation: int | None = None
    items: int = 0
    events: int = 0
    paused: bool = False
    pinned: int | None = None


def page_routes(replica: Replica, curves: Curves) -> Router:
    """Searches and the map have a thread each, however many people ask."""
    atlas, drawing, searching = Atlas(replica), ThreadPoolExecutor(1, "map"), ThreadPoolExecutor(1, "search")

    @get("/status")
    async def status() -> Status:
        report = replica.report
        status = Status(replica.problems, report is not None, curves.samples)
        if report:
            status.paused, status.pinned = report.paused, report.pinned
        if replica.current:
            with replica as (head, snapshot):
                status.generation, status.items, status.events = head.generation, len(snapshot), snapshot.events
        return status

    @get("/items")
    async def items(q: Annotated[str, Parameter(max_length=_LONGEST_SEARCH)] = "") -> Found:
        return await wrap_future(searching.submit(find, replica, q, time.monotonic() + _SEARCH_SECONDS))

    @get("/map")
    async def picture() -> Response[bytes]:
        return Response(await wrap_future(drawing.submit(atlas.json)), media_type=MediaType.JSON)

    data = Router("/page", route_handlers=[status, items, picture], cache_control=CacheControlHeader(no_store=True))
    return Router("/", route_handlers=[file, data], include_in_schema=False)
