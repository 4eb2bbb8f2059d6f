"""The whole product on one machine: events, the embedded broker, a learner, Redis and the API."""

import json
import secrets
import shutil
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

import pyarrow as pa
import pyarrow.compute as pc
from prometheus_client.parser import text_string_to_metric_families

from w2v_stream.errors import printable
from w2v_stream.events.change_records import records_of
from w2v_stream.events.changes import Changes, Key
from w2v_stream.events.kafka.writer import EventWriter
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.roles import shows_interest
from w2v_stream.events.rows import items_and_roles
from w2v_stream.runtime.catalogues import Update
from w2v_stream.runtime.local import EMBEDDED_API_VERSION, Child, embedded_broker, redis_server, service
from w2v_stream.runtime.ports import free_address, free_port
from w2v_stream.runtime.settings import KafkaSettings
from w2v_stream.runtime.simulation import simulated

_CHUNK_EVENTS = 5000
_MAX_UNREAD = 20_000  # the embedded broker drops old records, so the producer waits for the learner
_FEWEST_EVENTS = 40_000  # that the served model must have learnt before its answers are worth showing
_SHOW_SECONDS = 3
_TICK_SECONDS = 0.1
_QUIET_SECONDS = 30  # between looks for problems, of which a normal start has some too


class Demo:
    """Sends events to the running services, and shows what they answer."""

    def __init__(self, children: list[Child], api_port: int, metrics_port: int) -> None:
        self._children = children
        self._api, self._metrics = f"http://127.0.0.1:{api_port}", f"http://127.0.0.1:{metrics_port}/metrics"
        self._http = build_opener(ProxyHandler({}))  # loopback never goes through a proxy
        self._sent, self._listed = 0, Counter[Key]()
        self._session: list[str] = []
        self._show_at, self._look_at = 0.0, time.monotonic() + _QUIET_SECONDS
        self._introduced = False

    def stream(self, writer: EventWriter, chunks: Iterator[pa.Table | Update]) -> None:
        """Never returns: after the last event, the services stay up to be asked."""
        for chunk in chunks:
            if isinstance(chunk, Update):
                self._list(writer, chunk)
                continue
            writer.write(chunk)
            self._sent += len(chunk)
            self._session = _longest_session(chunk) or self._session
            self._wait_for_learner(_MAX_UNREAD)
        self._wait_for_learner(0)
        while (self._ask("/readyz") or {}).get("events") != self._measure().get("w2v_events_total"):
            self._pause()
        self._show()
        print(f"\nAll {self._sent:,} events are read. The API stays up until Ctrl-C.", flush=True)
        while True:
            self._pause()

    def _list(self, writer: EventWriter, update: Update) -> None:
        records, key = records_of(update.changes, update.key), update.key
        while chunk := list(islice(records, _CHUNK_EVENTS)):
            writer.send(f"{key}s", chunk)
            self._listed[key] += len(chunk)
            while self._measure().get(f"w2v_catalogue_records_total {key}", 0) < self._listed[key]:
                self._pause()

    def _wait_for_learner(self, unread: int) -> None:
        while True:
            self._pause(0)
            if time.monotonic() >= self._show_at and (self._ask("/readyz") or {}).get("events", 0) >= _FEWEST_EVENTS:
                self._show()
            if self._sent - self._measure().get("w2v_records_total", 0) <= unread:
                return
            self._pause()

    def _pause(self, seconds: float = _TICK_SECONDS) -> None:
        time.sleep(seconds)
        for child in self._children:
            child.check()
        if time.monotonic() >= self._look_at:
            self._look_at = time.monotonic() + _QUIET_SECONDS
            self._tell_problems()

    def _tell_problems(self) -> None:
        """The services' own logs are out of sight."""
        answer = self._fetch(Request(self._api + "/readyz"), refusals=True)
        for problem in json.loads(answer).get("problems", []) if answer else ["The API does not answer yet."]:
            print(f"Note: {printable(problem)}", flush=True)

    def _show(self) -> None:
        asked = {"session": self._session, "attributes": True}
        answer, measured = self._ask("/v1/recommend", asked | {"k": 5}), self._measure()
        viewed = self._ask("/v1/rank", asked | {"candidates": self._session})
        if answer is None or viewed is None or not measured or not self._session:
            return
        self._show_at = time.monotonic() + _SHOW_SECONDS
        lines = ["", _summary(measured)]
        lines += [
            f"  viewed       {_describe(item)}"
            for item in sorted(viewed["items"], key=lambda item: self._session.index(item["id"]))
        ]
        lines += [f"  recommended  {_describe(item)}" for item in answer["items"]]
        if not self._introduced:
            self._introduced = True
            lines += ["", f"Try:  curl '{self._api}/v1/similar?item={quote(self._session[-1], safe='')}&k=5'"]
            lines += [f"Page: {self._api}/    Docs: {self._api}/docs    Metrics: {self._metrics}"]
            lines += ["Ctrl-C stops everything."]
        print("\n".join(lines), flush=True)

    def _ask(self, path: str, body: object = None) -> Any:
        text = self._fetch(Request(self._api + path, None if body is None else json.dumps(body).encode()))
        return json.loads(text) if text else None

    def _measure(self) -> dict[str, float]:
        """The learner's metrics, by name and then any label values."""
        families = text_string_to_metric_families(self._fetch(Request(self._metrics)))
        return {" ".join([s.name, *s.labels.values()]): s.value for family in families for s in family.samples}

    def _fetch(self, request: Request, *, refusals: bool = False) -> str:
        try:
            with self._http.open(request, timeout=5) as response:
                return str(response.read().decode())
        except HTTPError as refusal:
            with refusal:
                return refusal.read().decode() if refusals else ""
        except OSError:
            return ""  # not ready yet


def run_demo(port: int, log: Iterator[pa.Table] | None, catalogues: dict[Key, Changes]) -> None:
    """Stream the catalogues and `log`, or else the simulated marketplace, until a signal or the end of a service."""
    free_address("127.0.0.1", port)
    print(f"The page will be at http://127.0.0.1:{port}/ in a moment.")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)
    try:
        with ExitStack() as stack:
            kafka = KafkaSettings(servers=[stack.enter_context(embedded_broker())], api_version=EMBEDDED_API_VERSION)
            metrics_port = free_port()
            children = _start_services(stack, kafka, port, metrics_port, ["item"] if log is None else [*catalogues])
            writer = stack.enter_context(closing(EventWriter(kafka, kafka.topics[0])))
            updates = [Update(key, changes) for key, changes in catalogues.items()]
            chunks = simulated() if log is None else chain(updates, _chunked(log))
            Demo(children, port, metrics_port).stream(writer, chunks)
    except KeyboardInterrupt:
        print("\nStopped.")


def _interrupt(*_: object) -> None:
    """Unwind once, and let no second signal cut the clean-up short."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _start_services(
    stack: ExitStack, kafka: KafkaSettings, port: int, metrics_port: int, keys: list[Key]
) -> list[Child]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="w2v-demo-")))
    (folder / "model").mkdir()
    variables = {
        "W2V_FOLDER": str(folder / "model"),
        "W2V_KAFKA_SERVERS": kafka.servers[0],
        "W2V_KAFKA_API_VERSION": EMBEDDED_API_VERSION,
        "W2V_LEARNER_METRICS_PORT": str(metrics_port),
        "W2V_API_PORT": str(port),
        **{f"W2V_KAFKA_{key.upper()}S_TOPIC": f"{key}s" for key in keys},
    }
    children = []
    if program := shutil.which("redis-server"):
        redis_port, password = free_port(), secrets.token_hex(16)
        children.append(stack.enter_context(redis_server(program, redis_port, folder, password)))
        variables["W2V_REDIS_URL"] = f"redis://:{password}@127.0.0.1:{redis_port}"
        store = f"Redis (127.0.0.1:{redis_port})"
    else:
        print("redis-server is not on the PATH, so snapshots go through the folder store.")
        store = "a folder"
    print(f"events -> Kafka (embedded, {kafka.servers[0]}) -> learner -> {store} -> API (127.0.0.1:{port})")
    print("Starting. The first run compiles the kernels, which takes longer.", flush=True)
    for command in ("learn", "serve"):
        children.append(stack.enter_context(service([command], folder / f"{command}.log", variables)))
    return children


def _chunked(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    return (table.slice(start, _CHUNK_EVENTS) for table in tables for start in range(0, len(table), _CHUNK_EVENTS))


def _longest_session(events: pa.Table) -> list[str]:
    """The last few different items of the session with the most events."""
    _, lengths, roles = items_and_roles(
        {"item": events["item_id"].combine_chunks(), "event": events["event"].combine_chunks()}, Mapping()
    )
    events = events.filter(lengths > 0 if roles is None else (lengths > 0) & shows_interest(roles))
    if not len(events):
        return []
    ((longest, _),) = Counter(events["session_id"].to_pylist()).most_common(1)
    items = events["item_id"].filter(pc.equal(events["session_id"], longest))
    return list(dict.fromkeys(items.to_pylist()))[-3:]


def _describe(item: dict[str, Any]) -> str:
    shown = [str(item["attributes"][name]) for name in ("title", "price") if name in item["attributes"]]
    line = f"{item['id']:<8} {', '.join(shown)}".rstrip()
    return line if line.isprintable() else ascii(line)


def _summary(measured: dict[str, float]) -> str:
    line = f"{measured['w2v_events_total']:,.0f} events, {measured['w2v_vocabulary_items']:,.0f} items"
    if measured["w2v_predictions_total"]:
        model, trending = measured["w2v_hit_rate model"], measured["w2v_hit_rate trending"]
        line += f"; next item predicted {model:.0%} of the time (by trending alone, {trending:.0%})"
    return line
