"""The port on which a service without an API shows its metrics, its health and its readiness."""

import socket
import threading
from collections.abc import Callable
from http.server import ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import urlsplit

import msgspec
from prometheus_client import MetricsHandler

from w2v_stream.errors import InputError
from w2v_stream.runtime.metrics import registry_of


class Monitor:
    """/healthz answers 200 while the process lives, since no outage is cured by a restart. /readyz names problems."""

    def __init__(self, host: str, port: int) -> None:
        self.registry = registry_of()
        self.problems: Callable[[], list[str]] = lambda: ["It is starting."]
        self._collectors: tuple[Any, ...] = ()
        self._address = host, port
        self._server: _Server | None = None

    def __str__(self) -> str:
        return "http://{}:{}/metrics".format(*self._address)

    def watch(self, problems: Callable[[], list[str]], *collectors: Any) -> None:
        """Show these from now on. The port is taken here, unless `listen` has done that."""
        for collector in collectors:
            self.registry.register(collector)
        self.problems, self._collectors = problems, collectors
        self.listen()

    def unwatch(self, problem: str) -> None:
        """Let go of what was watched, and show only this."""
        for collector in self._collectors:
            self.registry.unregister(collector)
        self.problems, self._collectors = lambda: [problem], ()

    def listen(self) -> None:
        if self._server:
            return
        try:
            self._server = _Server(self._address, self)
        except OSError as error:
            raise InputError(f"cannot serve metrics on {self}: {error.strerror}; see --metrics-port") from error
        threading.Thread(target=self._server.serve_forever, args=(0.1,), name="monitor", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()


class _Server(ThreadingHTTPServer):
    def __init__(self, address: tuple[str, int], monitor: Monitor) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.monitor = monitor
        super().__init__(address, _Handler.factory(monitor.registry))


class _Handler(MetricsHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:  # noqa: N802
        path = urlsplit(self.path).path
        if path not in ("/healthz", "/readyz"):
            super().do_GET()
            return
        problems = self.server.monitor.problems() if path == "/readyz" else []
        self.send_response(503 if problems else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(msgspec.json.encode({"status": "not ready" if problems else "ok", "problems": problems}))
