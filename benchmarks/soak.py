"""Whether memory goes flat in the learner, the API and Redis, while items, sessions and users never stop being new.

All are real processes, with caps that the stream passes within seconds. The API is asked about fresh items throughout.
Memory is flat if its median in the last third of the run is within 3% and 1 MB of that in the middle third. Linux only.
The learner's ring of recent events takes 4.2 million to fill, so a short run shows growth.
"""

import argparse
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import httpx
import msgspec
import numpy as np
import redis
from confluent_kafka import Producer

from w2v_stream.runtime.local import embedded_broker, redis_server, service
from w2v_stream.runtime.ports import free_port
from w2v_stream.storage.redis_store import RedisStore

CHUNK, MOST_UNREAD, ROWS = 5000, 150_000, 12
EVENTS_PER_ITEM, EVENTS_PER_SESSION = 10, 5


def chunks():
    """Each item is in fashion for a while, and never again. One record in a thousand is broken."""
    random = np.random.default_rng(0)
    for start in count(0, CHUNK):
        numbers = np.arange(start, start + CHUNK)
        items = numbers // EVENTS_PER_ITEM + random.geometric(0.001, CHUNK)
        sessions = numbers // EVENTS_PER_SESSION + random.integers(200, size=CHUNK)
        events = [
            {"session_id": f"s{s}", "user_id": f"u{s // 2}", "item_id": f"i{i}", "ts": 1_767_225_600_000 + n}
            | ({} if n % 50 else {"event": "booking"})
            for n, i, s in zip(numbers.tolist(), items.tolist(), sessions.tolist(), strict=True)
        ]
        yield [(e["session_id"], msgspec.json.encode(e) if n % 1000 else b"{") for n, e in enumerate(events)]


def resident(pid, with_children=False):
    own = 4096 * int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    tasks = Path(f"/proc/{pid}/task").glob("*/children") if with_children else ()
    return own + sum(resident(child, True) for task in tasks for child in task.read_text().split())


def soak(stack, folder, events, cap):
    """Yields the events read, and each one's bytes."""
    broker, redis_port, api_port = stack.enter_context(embedded_broker()), free_port(), free_port()
    stack.enter_context(redis_server(shutil.which("redis-server"), redis_port, folder, "soak"))
    url = f"redis://:soak@127.0.0.1:{redis_port}"
    variables = {"folder": folder / "model", "redis_url": url, "kafka_servers": broker, "api_port": api_port}
    variables |= {"learner_metrics_port": free_port(), "learner_checkpoint_seconds": 5}
    variables |= {f"model_max_{what}": cap for what in ("items", "sessions", "users")}
    variables |= {"kafka_dead_letter_file": folder / "dead.jsonl"}
    variables = {f"W2V_{name.upper()}": str(value) for name, value in variables.items()}
    producer = Producer({"bootstrap.servers": broker, "compression.type": "lz4"})
    producer.list_topics("events")
    learner, replica = (stack.enter_context(service([c], folder / f"{c}.log", variables)) for c in ("learn", "serve"))
    api = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{api_port}", trust_env=False))
    store, server, stream, sent, read = RedisStore(url, "default"), redis.Redis.from_url(url), chunks(), 0, 0
    while read < events:
        learner.check()
        replica.check()
        time.sleep(0.01)
        with suppress(httpx.TransportError, redis.ConnectionError, FileNotFoundError):
            api.get("/v1/similar", params={"item": (item := f"i{read // EVENTS_PER_ITEM}")})
            is_ready = api.post("/v1/recommend", json={"session": [item]}).status_code == 200
            if sent < (read + MOST_UNREAD if is_ready else CHUNK):
                for key, value in next(stream):
                    producer.produce("events", value, key)
                sent += CHUNK
                producer.poll(0)
            if (report := store.read_report()) and report.records > read:
                read, stored = report.records, server.info("memory")["used_memory"]
                yield read, resident(learner.process.pid), resident(replica.process.pid, True), stored
    producer.flush()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=24_000_000, help="at least three times what the ring holds")
    parser.add_argument("--cap", type=int, default=20_000, help="of items, of sessions and of users")
    options, samples, rows = parser.parse_args(), [], 0
    print("| Events | Items seen | Learner, MB | API, MB | Redis, MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        for read, *sizes in soak(stack, Path(folder), options.events, options.cap):
            samples.append((read, *sizes))
            if read * ROWS >= (rows + 1) * options.events:
                rows, megabytes = rows + 1, " | ".join(f"{size / 1e6:.1f}" for size in sizes)
                print(f"| {read:,} | {read // EVENTS_PER_ITEM:,} | {megabytes} |", flush=True)
    table = np.array(samples)
    thirds = np.minimum(3 * table[:, 0] // options.events, 2)
    middle, last = (np.median(table[thirds == third, 1:], axis=0) / 1e6 for third in (1, 2))
    is_flat = last <= 1.03 * middle + 1
    for name, before, after, flat in zip(("Learner", "API", "Redis"), middle, last, is_flat, strict=True):
        print(f"{name}: medians of {before:.1f} and then {after:.1f} MB: {'flat' if flat else 'GROWING'}")
    sys.exit(not is_flat.all())


if __name__ == "__main__":
    main()
