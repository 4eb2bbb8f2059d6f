"""What every request passes first: the check of who may ask, and the stopwatch."""

import hmac
import ipaddress
import time
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import msgspec
from litestar import Litestar
from prometheus_client import CollectorRegistry, Histogram

_OPEN_PATHS = {"/healthz", "/readyz"}
_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Gate:
    """An ASGI wrapper, outside the router, so that it covers every path, unknown ones too."""

    def __init__(self, app: Litestar, key: str | None, registry: CollectorRegistry) -> None:
        self._app, self._key = app, key.encode() if key else None
        self._routes = {route.path for route in app.routes}
        self._latency = Histogram(
            "w2v_request_duration_seconds", "Time to answer", ["route", "status"], buckets=_BUCKETS, registry=registry
        )

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, path, status = time.perf_counter(), scope["path"], 500

        async def send_noting_status(message: Any) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            refusal = None if path in _OPEN_PATHS else self._refusal(dict(scope["headers"]))
            if refusal is None:
                await self._app(scope, receive, send_noting_status)
            else:
                await _refuse(send_noting_status, *refusal)
        finally:
            # A caller's own path never becomes a label.
            route = path if path in self._routes else "other"
            self._latency.labels(route, status).observe(time.perf_counter() - started)

    def _refusal(self, headers: dict[bytes, bytes]) -> tuple[int, str] | None:
        if self._key is not None:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given, self._key):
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


async def _refuse(send: Any, status: int, message: str) -> None:
    headers = [(b"content-type", b"application/json"), *([(b"www-authenticate", b"Bearer")] if status == 401 else [])]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": msgspec.json.encode({"error": message})})
