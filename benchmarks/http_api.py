"""The API's rate and latency under wrk, beside an empty endpoint (/healthz) on the same server.

`w2v-stream serve` follows a learnt model in a real Redis: first at rest, then while this process learns 20,000 events
a second and publishes deltas. Requests name random items. Rates are taken with the server saturated, and latencies
with one request at a time as well, since under saturation they are mostly time in the queue. wrk, Redis and the
learning share the machine with the server.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from itertools import cycle
from pathlib import Path

import httpx
from catalogues import later_events, learnt
from prometheus_client.parser import text_string_to_metric_families

from w2v_stream.errors import StorageError
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.tables import batches_of
from w2v_stream.runtime.local import redis_server, service
from w2v_stream.runtime.periodic import Periodic
from w2v_stream.runtime.ports import free_port
from w2v_stream.runtime.publisher import DeltaPublisher
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.redis_store import RedisStore

REQUESTS = {  # in Lua
    "/healthz": 'wrk.format("GET", "/healthz")',
    "/v1/similar": 'wrk.format("GET", "/v1/similar?item=" .. item())',
    "/v1/recommend": """wrk.format("POST", "/v1/recommend", nil,
        string.format('{"session": ["%s", "%s", "%s"]}', item(), item(), item()))""",
}
SCRIPT = """
local requests, sent = {{}}, 0
local function item() return "L" .. (math.random({items}) - 1) end
function init()
    for n = 1, 50000 do requests[n] = {request} end
end
function request() sent = sent % #requests + 1; return requests[sent] end
function done(all, latency)
    local errors = all.errors.status + all.errors.read + all.errors.write + all.errors.timeout
    print("=", all.requests, all.duration, latency:percentile(50), latency:percentile(99), errors)
end
"""


def cpu_seconds(api):
    time.sleep(0.6)  # until every worker has posted its figures
    families = text_string_to_metric_families(api.get("/metrics").text)
    return sum(sample.value for family in families if family.name == "process_cpu_seconds" for sample in family.samples)


def wrk(api, script, connections, seconds):
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script, str(api.base_url)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    requests, microseconds, p50, p99, errors = map(float, re.search(r"(?m)^=(.*)", output)[1].split())
    assert not errors, output
    return requests, requests / microseconds * 1e6, p50 / 1000, p99 / 1000


def wait_until_ready(server, api):
    while True:
        server.check()
        with suppress(httpx.TransportError):
            if api.get("/readyz").is_success:
                break
        time.sleep(0.1)
    while -cpu_seconds(api) + cpu_seconds(api) > 0.2:  # the index is being built
        server.check()


def measure_routes(api, script, items, options):
    columns = ["requests/s", "of empty", "per CPU-s", "of empty", "p99", "p50 alone", "p99 alone"]
    print(f"{'':15}" + "".join(f"{name:>12}" for name in columns))
    empty = None
    for path, request in REQUESTS.items():
        script.write_text(SCRIPT.format(items=items, request=request))
        _, _, p50_alone, p99_alone = wrk(api, script, 1, 1)
        before = cpu_seconds(api)
        requests, rate, _, p99 = wrk(api, script, options.connections, options.seconds)
        cpu_rate = requests / (cpu_seconds(api) - before)
        empty = empty or (rate, cpu_rate)
        rates = f"{rate:12,.0f}{rate / empty[0]:12.2f}{cpu_rate:12,.0f}{cpu_rate / empty[1]:12.2f}"
        print(f"{path:15}{rates}{p99:12.2f}{p50_alone:12.2f}{p99_alone:12.2f}", flush=True)


def measure(items, options):
    state = ModelFolder(learnt(items)).load()
    batches = cycle([batch for table in later_events(items, 10_000, 50) for batch in batches_of(table, Mapping())])
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        redis = stack.enter_context(redis_server("redis-server", redis_port := free_port(), folder, "bench"))
        url = f"redis://:bench@127.0.0.1:{redis_port}"
        publisher = DeltaPublisher(RedisStore(url, "default"), state, threading.Lock())
        while not publisher.head:
            redis.check()
            with suppress(StorageError):  # Redis is still starting
                publisher.refresh()
        variables = {"W2V_REDIS_URL": url, "W2V_API_PORT": str(port), "W2V_API_WORKERS": str(options.workers)}
        server = stack.enter_context(service(["serve"], folder / "serve.log", variables))
        api = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60))
        wait_until_ready(server, api)

        print(f"\n{items:,} items, {options.workers} worker(s), {os.cpu_count()} cores; latencies in ms")
        measure_routes(api, folder / "requests.lua", items, options)
        learning = Periodic("learning", lambda: (state.model.learn(next(batches)), publisher.refresh()), 0.5, 1)
        learning.start()
        stack.callback(learning.stop)
        before, start = state.model.events, time.monotonic()
        measure_routes(api, folder / "requests.lua", items, options)
        rate = (state.model.events - before) / (time.monotonic() - start)
        print(f"The second table is with deltas of {rate:,.0f} events a second.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--seconds", type=int, default=3)
    options = parser.parse_args()
    if not shutil.which("wrk"):
        parser.error("wrk is not on the PATH")
    for items in options.items:
        measure(items, options)


if __name__ == "__main__":
    main()
