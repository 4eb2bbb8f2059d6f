"""The API's rate and latency under wrk, beside an empty endpoint (/healthz) on the same server.

It learns a model of as many items as asked, publishes it to a folder or a real Redis, and starts `w2v-stream serve`.
Requests name random items. Rates are taken with the server saturated, and latencies with one request at a time as
well, since under saturation they are mostly time in the queue. wrk shares the machine with the server.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import numpy as np
import pyarrow as pa
from prometheus_client.parser import text_string_to_metric_families

from w2v_stream import Item2Vec
from w2v_stream.runtime.local import redis_server, service
from w2v_stream.runtime.ports import free_port
from w2v_stream.runtime.publisher import Publisher
from w2v_stream.storage.redis_store import RedisStore
from w2v_stream.storage.snapshots import FolderStore

GROUP, SESSION, VIEWS_PER_ITEM = 100, 5, 5
REQUESTS = {  # in Lua, where `near` gives an item of one group and `first` is the group's first
    "/healthz": 'wrk.format("GET", "/healthz")',
    "/v1/similar": 'wrk.format("GET", "/v1/similar?item=" .. near(first))',
    "/v1/recommend": """wrk.format("POST", "/v1/recommend", nil,
        string.format('{"session": ["%s", "%s", "%s"]}', near(first), near(first), near(first)))""",
}
SCRIPT = """
local requests, sent = {{}}, 0
local function near(first) return "I" .. (first + math.random({group}) - 1) end
function init()
    for n = 1, 50000 do
        local first = (math.random({groups}) - 1) * {group}
        requests[n] = {request}
    end
end
function request() sent = sent % #requests + 1; return requests[sent] end
function done(all, latency)
    local errors = all.errors.status + all.errors.read + all.errors.write + all.errors.timeout
    print("=", all.requests, all.duration, latency:percentile(50), latency:percentile(99), errors)
end
"""


def learn(items):
    """Every item is viewed equally often, in sessions that stay within a group."""
    model, random = Item2Vec(max_items=items), np.random.default_rng(0)
    for _ in range(VIEWS_PER_ITEM):
        sessions = random.permuted(np.arange(items).reshape(-1, GROUP), axis=1).reshape(-1, SESSION)
        views = pa.array(np.char.add("I", random.permutation(sessions).ravel().astype(str)))
        model.learn(pa.table({"item_id": pa.ListArray.from_arrays(np.arange(0, items + 1, SESSION), views)}))
    return model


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
                return
        time.sleep(0.1)


def measure(items, options):
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        variables = {"W2V_FOLDER": str(folder), "W2V_API_PORT": str(port), "W2V_API_WORKERS": str(options.workers)}
        store = FolderStore(folder)
        if options.redis:
            stack.enter_context(redis_server(shutil.which("redis-server"), redis_port := free_port(), folder, "bench"))
            variables["W2V_REDIS_URL"] = f"redis://:bench@127.0.0.1:{redis_port}"
            store = RedisStore(variables["W2V_REDIS_URL"], "default")
        snapshot = learn(items).snapshot()
        Publisher(store, "bench").refresh(0, lambda: snapshot)
        server = stack.enter_context(service(["serve"], folder / "serve.log", variables))
        api = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False))
        wait_until_ready(server, api)

        print(f"\n{len(snapshot):,} items, {options.workers} worker(s), {os.cpu_count()} cores; latencies in ms")
        columns = ["requests/s", "of empty", "per CPU-s", "of empty", "p99", "p50 alone", "p99 alone"]
        print(f"{'':15}" + "".join(f"{name:>12}" for name in columns))
        script, empty = folder / "requests.lua", None
        for path, request in REQUESTS.items():
            script.write_text(SCRIPT.format(group=GROUP, groups=items // GROUP, request=request))
            _, _, p50_alone, p99_alone = wrk(api, script, 1, 1)
            before = cpu_seconds(api)
            requests, rate, _, p99 = wrk(api, script, options.connections, options.seconds)
            cpu_rate = requests / (cpu_seconds(api) - before)
            empty = empty or (rate, cpu_rate)
            rates = f"{rate:12,.0f}{rate / empty[0]:12.2f}{cpu_rate:12,.0f}{cpu_rate / empty[1]:12.2f}"
            print(f"{path:15}{rates}{p99:12.2f}{p50_alone:12.2f}{p99_alone:12.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--redis", action="store_true", help="publish to Redis, and not to a folder")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--seconds", type=int, default=3)
    options = parser.parse_args()
    if not shutil.which("wrk"):
        parser.error("wrk is not on the PATH")
    for items in options.items:
        measure(max(1, items // GROUP) * GROUP, options)


if __name__ == "__main__":
    main()
