"""What every request passes first: the check of who may ask, and the stopwatch."""

import time
from typing import Any

import msgspec
from litestar import Litestar
from pydantic import SecretStr

from w2v_stream.runtime.http.access import denial
from w2v_stream.runtime.http.board import Seat
from w2v_stream.runtime.http.messages import Refusal
from w2v_stream.runtime.http.shortcut import Shortcuts, handlers_with

_JSON = (b"content-type", b"application/json")


class Gate:
    """An ASGI wrapper, outside the router, so that it covers every path, unknown ones too.

    Anyone may ask the handlers that have `opt={"open": True}`, by their exact paths.
    """

    def __init__(self, app: Litestar, key: SecretStr | None, seat: Seat) -> None:
        self._app, self._key, self._seat, self._shortcuts = app, key, seat, Shortcuts(app)
        self._open = {path for path, _ in handlers_with("open", app)}
        seat.name_routes({route.path for route in app.routes if not route.path.startswith(("/docs", "/static"))})

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        started, path, status = time.perf_counter(), scope["path"], 500
        try:
            if path not in self._open and (denied := denial(scope, self._key)):
                status, body = denied[0], msgspec.json.encode(Refusal(denied[1]))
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
