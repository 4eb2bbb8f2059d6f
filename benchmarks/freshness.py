"""The time from producing an event to a changed answer, and what the learner sends to Redis meanwhile.

The embedded broker, Redis, the learner and the API are real processes with default settings. Beside the stream, ten
probes a second each produce a session of two new items, and end when the API recommends the second after the first.
"""

import argparse
import shutil
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import msgspec
import numpy as np
import redis
from catalogues import later_events, learnt
from confluent_kafka import Producer

from w2v_stream.runtime.local import EMBEDDED_API_VERSION, embedded_broker, redis_server, service
from w2v_stream.runtime.ports import free_port
from w2v_stream.storage.redis_store import RedisStore

TICKS = 10  # a second


def produce(producer, ticks, probes):
    start = time.monotonic()
    for tick, records in enumerate(ticks):
        time.sleep(max(0, start + tick / TICKS - time.monotonic()))
        probes[tick] = time.monotonic()
        for key, value in [*records, (f"probe-{tick}", msgspec.json.encode([f"first-{tick}", f"second-{tick}"]))]:
            producer.produce("events", value, key)
        producer.poll(0)
    producer.flush()


def follows(api, probe):
    answer = api.post("/v1/recommend", json={"session": [f"first-{probe}"], "k": 100})
    return answer.status_code == 200 and f"second-{probe}" in [item["id"] for item in answer.json()["items"]]


def wait_until_live(api, producer, children):
    producer.produce("events", msgspec.json.encode(["first-start", "second-start"]))
    producer.flush()
    while True:
        for child in children:
            child.check()
        with suppress(httpx.TransportError):
            if follows(api, "start"):
                return
        time.sleep(0.1)


def measure(items, rate, seconds, folder):
    ticks = [
        [(event["session_id"], msgspec.json.encode(event)) for event in table.to_pylist()]
        for table in later_events(items, rate // TICKS, seconds * TICKS)
    ]
    shutil.copytree(learnt(items), folder / "model")
    redis_port, api_port, probes, delays, bases = free_port(), free_port(), {}, {}, set()
    url = f"redis://:secret@127.0.0.1:{redis_port}"
    with ExitStack() as stack:
        broker = stack.enter_context(embedded_broker())
        variables = {
            "W2V_REDIS_URL": url,
            "W2V_KAFKA_SERVERS": broker,
            "W2V_KAFKA_API_VERSION": EMBEDDED_API_VERSION,
            "W2V_LEARNER_METRICS_PORT": str(free_port()),
            "W2V_API_PORT": str(api_port),
        }
        children = [
            stack.enter_context(redis_server("redis-server", redis_port, folder, "secret")),
            stack.enter_context(service(["learn", "--folder", str(folder / "model")], folder / "learn.log", variables)),
            stack.enter_context(service(["serve"], folder / "serve.log", variables)),
        ]
        api = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{api_port}", trust_env=False, timeout=60))
        producer = Producer({"bootstrap.servers": broker, "compression.type": "lz4", "log_level": 3})
        wait_until_live(api, producer, children)

        server, store = redis.Redis.from_url(url), RedisStore(url, "default")
        received, start = server.info("stats")["total_net_input_bytes"], time.monotonic()
        threading.Thread(target=produce, args=(producer, ticks, probes), daemon=True).start()
        while len(delays) < len(ticks):
            for probe in sorted(probes.copy().keys() - delays.keys()):
                if not follows(api, probe):  # later ones can only seem slower for it
                    if time.monotonic() > probes[probe] + 120:
                        raise SystemExit(f"a probe never showed; the learner said: {children[1].output()[-1000:]}")
                    break
                delays[probe] = time.monotonic() - probes[probe]
            bases.add(store.head().base)
            time.sleep(0.02)
        sent = (server.info("stats")["total_net_input_bytes"] - received) / (time.monotonic() - start)
    achieved = rate * (len(ticks) - 1) / TICKS / (probes[len(ticks) - 1] - probes[0])
    return achieved, np.percentile(list(delays.values()), [50, 99, 100]), sent, len(bases) - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[100_000])
    parser.add_argument("--rate", type=int, default=20_000, help="events a second")
    parser.add_argument("--seconds", type=int, default=70, help="enough for a new base at 100,000 items")
    args = parser.parse_args()
    print("| Items | Events/s | Median s | p99 s | Longest s | MB/s to Redis | New bases | A snapshot a second, MB/s |")
    print("|---:" * 8 + "|")
    for items in args.items:
        with tempfile.TemporaryDirectory() as folder:
            rate, delays, sent, bases = measure(items, args.rate, args.seconds, Path(folder))
        times, whole = " | ".join(f"{delay:.2f}" for delay in delays), (learnt(items) / "snapshot.w2v").stat().st_size
        print(f"| {items:,} | {rate:,.0f} | {times} | {sent / 1e6:.2f} | {bases} | {whole / 1e6:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
