"""What every request passes first: the check of who may ask, and the stopwatch."""

import hmac
import time
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import msgspec
from litestar import Litestar
from pydantic import SecretStr

from w2v_stream.runtime.http.board import Seat
from w2v_stream.runtime.http.shortcut import Shortcuts
from w2v_stream.runtime.ports import is_loopback

EVENTS_PATH = "/v1/events"
_OPEN_PATHS = {"/healthz", "/readyz", EVENTS_PATH}  # the last asks for a key of its own
_JSON = (b"content-type", b"application/json")


def bears(authorization: bytes, key: SecretStr) -> bool:
    scheme, _, given = authorization.partition(b" ")
    return scheme.lower() == b"bearer" and hmac.compare_digest(given, key.get_secret_value().encode())


class Gate:
    """An ASGI wrapper, outside the router, so that it covers every path, unknown ones too."""

    def __init__(self, app: Litestar, key: SecretStr | None, seat: Seat) -> None:
        self._app, self._key, self._seat, self._shortcuts = app, key, seat, Shortcuts(app)
        seat.name_routes({route.path for route in app.routes if not route.path.startswith("/docs")})

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        started, path, status = time.perf_counter(), scope["path"], 500
        try:
            if path not in _OPEN_PATHS and (refusal := self._refusal(dict(scope["headers"]))):
                status, body = refusal[0], msgspec.json.encode({"error": refusal[1]})
            else:
                answer, receive = await self._shortcuts.answer(scope, receive)
                if answer is None:
                    status = await self._route(scope, receive, send)
                    return
                status, body = 200, answer
            headers = [_JSON, (b"www-authenticate", b"Bearer")] if status == 401 else [_JSON]
            await send({"type": "http.response.start", "status": status, "headers": headers})
            await send({"type": "http.response.body", "body": body})
        finally:
            self._seat.observe(path, status, time.perf_counter() - started)

    async def _route(self, scope: Any, receive: Any, send: Any) -> int:
        status = 500

        async def send_noting_status(message: Any) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        await self._app(scope, receive, send_noting_status)
        return status

    def _refusal(self, headers: dict[bytes, bytes]) -> tuple[int, str] | None:
        if self._key is not None:
            if not bears(headers.get(b"authorization", b""), self._key):
                return 401, "send the API key as 'Authorization: Bearer KEY'"
        elif not _names_loopback(headers.get(b"host", b"localhost")):
            # A foreign web page can point its own host name at 127.0.0.1, and a proxy can open the port to anyone.
            return 403, "without an API key only localhost is served: set W2V_API_KEY to use another host name"
        return None


@lru_cache(maxsize=16)
def _names_loopback(host_header: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host_header.decode()).hostname or "")
    except ValueError:
        return False
