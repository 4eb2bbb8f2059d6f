"""One machine's learner beside one and two learners on Ray, all reading Kafka, and what merging costs for each event.

Every run goes on from the same model, publishes to Redis, and is timed from its second round or batch to the last one
before nine tenths of the events. The whole runs in a network namespace, by scripts/isolated.sh, so it needs Linux.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from kafka_ingest import fill

from w2v_stream import Item2Vec
from w2v_stream.events.simulator import Marketplace
from w2v_stream.learning.model import Model
from w2v_stream.runtime.learner import Learner, own_feed, tune_interpreter
from w2v_stream.runtime.local import EMBEDDED_API_VERSION, embedded_broker, redis_server
from w2v_stream.runtime.opening import open_folder
from w2v_stream.runtime.ports import free_port
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.folder import ModelFolder

MICROSECONDS = {
    "CPU of the whole machine": "machine",
    "  the process that holds the model": "process",
    "    counting the learners' events": "w2v_ray_keeper_seconds_total counting",
    "    merging their steps": "w2v_ray_keeper_seconds_total merging",
    "  the learners on Ray": "w2v_ray_cpu_seconds_total",
    "    steps and news": "w2v_ray_exchange_seconds_total",
}
BYTES = {
    "Bytes of events": "w2v_ray_bytes_total events",
    "Bytes of steps": "w2v_ray_bytes_total steps",
    "Bytes of news, to each learner": "w2v_ray_bytes_total news",
}


def totals(feed, model):
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    found = Counter(events=model.events, wall=time.perf_counter(), process=time.process_time())
    found["machine"] = (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")
    for sample in (sample for metric in feed.collect() for sample in metric.samples):
        labels = [value for name, value in sample.labels.items() if name != "learner"]
        found[" ".join([sample.name, *labels])] += sample.value
    return found


def run(settings, events):
    """What each total gained, for each event."""
    folder, marks = ModelFolder(settings.folder), []
    opened = open_folder(folder, settings, {}, kafka=False)
    state = opened.state
    Model.warm_up(state.model.settings)
    if settings.ray.address:
        from w2v_stream.distributed.kafka_rounds import KafkaRounds
        from w2v_stream.distributed.team import Team

        team = Team(settings, state.model)
        while not all(map(team.is_prepared, range(team.size))):
            time.sleep(0.1)
        feed = KafkaRounds(team, settings.kafka, state.progress)
    else:
        feed = own_feed(settings, state, [])
    first, last = state.model.events, state.model.events + 0.9 * events

    class TimedLearner(Learner):
        def _learn(self, *arguments):
            super()._learn(*arguments)
            if state.model.events > last:
                self.stopping.set()
            elif state.model.events > (marks[-1]["events"] if marks else first):
                marks.append(totals(feed, state.model))

    tune_interpreter()
    TimedLearner(settings, folder, opened, feed).run()
    start, end = marks[1], marks[-1]
    figures = {name: (end[name] - start[name]) / (end["events"] - start["events"]) for name in end}
    if settings.ray.address:  # a learner's figures may be of a later round than the keeper's
        own = figures["w2v_ray_events_total"]
        figures |= {name: figures[name] / own for name in list(MICROSECONDS.values())[-2:]}
    return figures


def report(title, runs):
    def line(name, cell):
        print(f"{name:36}" + "".join(f"{cell(figures):>14}" for figures in runs.values()))

    print(f"\n{title:36}" + "".join(f"{name:>14}" for name in runs))
    line("Events a second", lambda f: f"{1 / f['wall']:,.0f}")
    line("  over one learner on Ray", lambda f: f"{runs['1 on Ray']['wall'] / f['wall']:.2f}")
    line(f"Cores busy, of {os.cpu_count()}", lambda f: f"{f['machine'] / f['wall']:.2f}")
    print("For each event, in microseconds:")
    for name, key in MICROSECONDS.items():
        line(name, lambda f, key=key: f"{1e6 * f[key]:.2f}" if key in f else "")
    for name, key in BYTES.items():
        line(name, lambda f, key=key: f"{f[key]:.0f}" if key in f else "")


def measure():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_500_000)
    parser.add_argument("--listings", type=int, default=100_000)
    parser.add_argument("--age", type=int, default=4_000_000, help="events that the model has learnt before")
    parser.add_argument("--clients", nargs="+", default=["confluent-kafka", "kafka-python"])
    options = parser.parse_args()
    import ray

    port, market, model = free_port(), Marketplace(listings=options.listings), Item2Vec()
    for _ in range(options.age // 500_000):
        model.learn(market.events(500_000))
    print(f"{options.events:,} events, after {model.stats().events:,} on {model.stats().items:,} items")
    with (
        tempfile.TemporaryDirectory() as folder,
        redis_server(shutil.which("redis-server"), port, Path(folder), "bench"),
        embedded_broker() as broker,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        topics = fill(broker, options.events, market)
        cluster = ray.init(address="local", include_dashboard=False, num_cpus=2, _temp_dir=f"{folder}/ray")
        on_ray = {n: {"address": cluster.address_info["gcs_address"], "learners": n} for n in (1, 2)}
        for client in options.clients:
            runs = {}
            for name, team in {"without Ray": {}, "1 on Ray": on_ray[1], "2 on Ray": on_ray[2]}.items():
                model.save(own := Path(folder, f"{client}-{len(runs)}"))
                settings = Settings(
                    name=own.name,
                    folder=own,
                    kafka={"servers": broker, "topics": topics, "api_version": EMBEDDED_API_VERSION, "client": client},
                    redis={"url": f"redis://:bench@127.0.0.1:{port}"},
                    ray=team,
                )
                runs[name] = pool.submit(run, settings, options.events).result()
            report(client, runs)
        ray.shutdown()


if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    inside = [sys.executable, "-c", f"import {Path(__file__).stem} as script; script.measure()", *sys.argv[1:]]
    sys.exit(subprocess.run(["sh", here.parent / "scripts" / "isolated.sh", *inside], cwd=here).returncode)
