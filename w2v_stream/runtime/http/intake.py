"""`POST /v1/events`: events that the learner would accept, into its topic."""

import asyncio
import logging
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from queue import SimpleQueue
from typing import Annotated, Any

import msgspec
import numpy as np
from litestar import Request, post
from litestar.exceptions import NotAuthorizedException, PermissionDeniedException, ServiceUnavailableException
from litestar.handlers import HTTPRouteHandler
from litestar.openapi.spec import OpenAPIMediaType, Operation, RequestBody, Schema

from w2v_stream.errors import InputError, W2VError
from w2v_stream.events.kafka.writer import EventWriter
from w2v_stream.events.records import rows_of_records
from w2v_stream.events.rows import check
from w2v_stream.native.arrow import to_arrow
from w2v_stream.runtime.http.access import bears
from w2v_stream.runtime.http.refusals import generation_of
from w2v_stream.runtime.replica import Replica
from w2v_stream.runtime.settings import Settings

log = logging.getLogger(__name__)

Keyed = list[tuple[str | None, msgspec.Raw]]

_MAX_RECORD_BYTES = 900_000  # a broker takes a million unless told otherwise
_MAX_WAITING_BYTES = 64 << 20


class Accepted(msgspec.Struct):
    accepted: Annotated[int, msgspec.Meta(description="How many events the brokers have")]
    generation: Annotated[int | None, msgspec.Meta(description="The one served now, which does not hold them yet")]


class Intake:
    """Checks and writes on a thread of its own. All requests that come during one write share the next."""

    def __init__(self, settings: Settings) -> None:
        self._kafka, self._mapping, self._max_events = settings.kafka, settings.columns, settings.api.max_events
        self._waiting = SimpleQueue[tuple[bytes, Future[int]]]()
        self._waiting_bytes = 0
        self._thread = ThreadPoolExecutor(1, "intake")

    async def accept(self, body: bytes) -> int:
        """How many events the body held, once the brokers have them. A fault in any keeps all from being written."""
        if self._waiting_bytes > _MAX_WAITING_BYTES:
            raise ServiceUnavailableException("too many events are waiting for Kafka: try again later")
        outcome = Future[int]()
        self._waiting.put((body, outcome))
        self._thread.submit(self._write_waiting)
        self._waiting_bytes += len(body)
        try:
            return await asyncio.shield(asyncio.wrap_future(outcome))
        finally:
            self._waiting_bytes -= len(body)

    @cached_property
    def _writer(self) -> EventWriter:
        return EventWriter(self._kafka, self._kafka.topics[0])

    def _write_waiting(self) -> None:
        records: Keyed = []
        counts: dict[Future[int], int] = {}
        for _ in range(self._waiting.qsize()):
            body, outcome = self._waiting.get()
            try:
                keyed, counts[outcome] = self._checked(body)
                records += keyed
            except Exception as error:
                outcome.set_exception(error)
        try:
            if records:
                self._writer.send(self._kafka.topics[0], records)
        except Exception as error:
            log.error("events were not written: %s", error, exc_info=not isinstance(error, W2VError))
            for outcome in counts:
                outcome.set_exception(ServiceUnavailableException("Kafka has not confirmed the events: see the log"))
            if writer := vars(self).pop("_writer", None):  # some failures are the end of an idempotent producer
                writer.close()
        else:
            for outcome, count in counts.items():
                outcome.set_result(count)

    def _checked(self, body: bytes) -> tuple[Keyed, int]:
        """The records as they were sent, each under its first event's session, and how many events they hold."""
        records = _split(body)
        if len(records) > self._max_events:
            raise InputError(f"a request may hold at most {self._max_events} events")
        if max(map(len, records), default=0) > _MAX_RECORD_BYTES:
            raise InputError(f"an event or a session may be at most {_MAX_RECORD_BYTES:,} bytes long")
        rows = rows_of_records(records, self._mapping)
        if len(rows.origins) > self._max_events:
            raise InputError(f"a request may hold at most {self._max_events} events")
        checked = check(rows, self._mapping)
        for reject in checked.rejects:
            raise InputError(f"event {reject.index}: {reject.detail}; nothing was written")
        places, firsts = np.unique(rows.origins, return_index=True)
        sessions = checked.events.sessions.take(to_arrow(firsts)).to_pylist()
        keyed = zip(sessions, places.tolist(), strict=True)
        return [(session or None, msgspec.Raw(records[at])) for session, at in keyed], len(rows.origins)


def _split(body: bytes) -> list[bytes]:
    """A list of events or sessions gives a record each. One event, or one session's list of ids, is one record."""
    try:
        parts = list(map(bytes, msgspec.json.decode(body, type=list[msgspec.Raw])))
    except (ValueError, RecursionError):
        return [body]  # if it is at fault, the decoder says why
    return parts if any(part.startswith((b"{", b"[")) for part in parts) else [body]


class _WithBody(Operation):
    """The route reads its body as bytes, of which the schema would say nothing."""

    def __init__(self, **fields: Any) -> None:
        example = OpenAPIMediaType(Schema(), example=[{"session_id": "s1", "item_id": "L42"}])
        super().__init__(**fields)
        self.request_body = RequestBody({"application/json": example}, required=True)


def events_route(settings: Settings, replica: Replica) -> HTTPRouteHandler:
    key, intake = settings.api.write_key, Intake(settings)

    @post("/v1/events", status_code=200, opt={"open": True}, summary="Write events to Kafka", operation_class=_WithBody)
    async def events(request: Request[Any, Any, Any]) -> Accepted:
        # Its own key is checked here and not at the gate, since the router knows more spellings of this path.
        headers = request.headers
        if key is None:
            raise PermissionDeniedException("writing is off: set W2V_API_WRITE_KEY and kafka.servers")
        if "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host"):
            raise PermissionDeniedException("pages of other origins may not write")
        if not bears(headers.get("authorization", "").encode("latin-1"), key):
            challenge = {"www-authenticate": "Bearer"}
            raise NotAuthorizedException("send the write key as 'Authorization: Bearer KEY'", headers=challenge)
        return Accepted(await intake.accept(await request.body()), generation_of(replica))

    return events
