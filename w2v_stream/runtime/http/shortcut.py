"""A short way to the routes that answer from memory: the framework's own work would cost as much as the search.

It calls the same handlers, with arguments checked against the same annotations. Whatever is out of the ordinary, and
every refusal, takes the long way.
"""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, cast, get_type_hints
from urllib.parse import parse_qsl

import msgspec
from litestar import Litestar
from litestar.handlers import HTTPRouteHandler
from litestar.routes import HTTPRoute

Handler = Callable[..., Awaitable[Any]]
Arguments = Callable[[bytes], dict[str, Any]]  # from a query string or a body

_encode = msgspec.json.Encoder().encode


def handlers_with(option: str, app: Litestar) -> list[tuple[str, HTTPRouteHandler]]:
    """Each with its path."""
    return [
        (route.path, handler)
        for route in app.routes
        for handler in (route.route_handlers if isinstance(route, HTTPRoute) else ())
        if handler.opt.get(option) and "OPTIONS" not in handler.http_methods
    ]


class Shortcuts:
    """Takes the handlers that have `opt={"shortcut": True}`. They must change nothing, as they may be called twice."""

    def __init__(self, app: Litestar) -> None:
        self._max_body_bytes = cast(int, app.request_max_body_size)
        self._routes: dict[tuple[str, str], tuple[Handler, Arguments]] = {}
        for path, handler in handlers_with("shortcut", app):
            (method,) = handler.http_methods
            arguments = _from_query if method == "GET" else _from_body
            self._routes[method, path] = handler.fn, arguments(handler.fn)

    async def answer(self, scope: Any, receive: Any) -> tuple[bytes | None, Any]:
        """The body of a 200, or None and a `receive` that starts from the beginning again."""
        route = self._routes.get((scope["method"], scope["path"]))
        if route is None or (scope["method"] != "GET" and scope["query_string"]):
            return None, receive
        (handler, arguments), given = route, scope["query_string"]
        if scope["method"] != "GET":
            if int(dict(scope["headers"]).get(b"content-length", 0)) > self._max_body_bytes:
                return None, receive
            given, receive = await _read_ahead(receive, self._max_body_bytes)
            if len(given) > self._max_body_bytes:
                return None, receive
        try:
            return _encode(await handler(**arguments(given))), None
        except Exception:
            return None, receive


def _from_body(handler: Handler) -> Arguments:
    decode = msgspec.json.Decoder(get_type_hints(handler)["data"]).decode
    return lambda body: {"data": decode(body)}


def _from_query(handler: Handler) -> Arguments:
    types, parameters = get_type_hints(handler), inspect.signature(handler).parameters.values()
    fields = [(p.name, types[p.name], msgspec.NODEFAULT if p.default is p.empty else p.default) for p in parameters]
    schema = msgspec.defstruct("Query", fields, kw_only=True, forbid_unknown_fields=True)
    lists = {name for name, kind, _ in fields if "list[" in str(kind)}

    def arguments(query: bytes) -> dict[str, Any]:
        given: dict[str, Any] = {}
        for name, value in _pairs(query.decode("ascii")):
            if name in lists:
                given.setdefault(name, []).append(value)
            else:
                given[name] = value
        return msgspec.structs.asdict(msgspec.convert(given, schema, strict=False))

    return arguments


def _pairs(query: str) -> list[Any]:
    if "%" in query or "+" in query:
        return parse_qsl(query, keep_blank_values=True)
    return [pair.split("=", 1) for pair in query.split("&")]


async def _read_ahead(receive: Any, most_bytes: int) -> tuple[bytes, Any]:
    """The body, or the first of it to pass the limit, and a `receive` that gives that again."""
    message = await receive()
    if message.get("more_body"):
        body = bytearray(message["body"])
        while message.get("more_body") and len(body) <= most_bytes:
            message = await receive()
            body += message.get("body", b"")
        message = message | {"body": bytes(body)}
    unread = [message]

    async def replay() -> Any:
        return unread.pop() if unread else await receive()

    return message.get("body", b""), replay
