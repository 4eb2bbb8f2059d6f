"""The learner's rate from Kafka, beside kafka-python reading the same records and doing nothing with them.

One JSON event a record, lz4, from the embedded broker. The learner is the real one at its default settings, publishing
to a real Redis. Each run has a process of its own, with the same tuning of the interpreter, and is timed from the end
of its first batch to its last record.
"""

import argparse
import multiprocessing
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import msgspec
from confluent_kafka import Producer
from kafka import KafkaConsumer, TopicPartition

from w2v_stream.events.simulator import Marketplace
from w2v_stream.learning.model import Model
from w2v_stream.runtime.feeds import KafkaFeed
from w2v_stream.runtime.learner import Learner, tune_interpreter
from w2v_stream.runtime.local import EMBEDDED_API_VERSION, embedded_broker, redis_server
from w2v_stream.runtime.ports import free_port
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.state import State

EVENTS_PER_TOPIC = 250_000  # the embedded broker keeps about 5 MB in each of a topic's four partitions


def fill(broker, events, listings):
    market, topics = Marketplace(listings=listings), []
    producer = Producer({"bootstrap.servers": broker, "compression.type": "lz4", "linger.ms": 500})
    for start in range(0, events, 50_000):
        if start % EVENTS_PER_TOPIC == 0:
            topics.append(f"events-{len(topics)}")
        for event in market.events(min(50_000, events - start)).to_pylist():
            producer.produce(topics[-1], msgspec.json.encode(event), event["session_id"])
        producer.flush()
    return topics


class Stopwatch:
    def __init__(self, total):
        self.total, self.seen, self.start, self.rates = total, 0, None, None

    def add(self, count):
        self.seen += count
        now = self.seen, time.perf_counter(), time.process_time()
        if self.start is None and count:
            self.start = now
        elif self.seen == self.total and self.rates is None:
            events, wall, cpu = (end - start for end, start in zip(now, self.start, strict=True))
            self.rates = events / wall, events / cpu


def kafka_python_alone(settings, events, poll_records):
    consumer = KafkaConsumer(
        **settings.kafka.client_options(),
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        max_poll_records=poll_records,
        metrics_enabled=False,
    )
    consumer.assign([TopicPartition(topic, n) for topic in settings.kafka.topics for n in range(4)])
    watch = Stopwatch(events)
    tune_interpreter()
    while watch.rates is None:
        watch.add(sum(map(len, consumer.poll(200).values())))
    consumer.close()
    return watch.rates


def learner(settings, events):
    watch = Stopwatch(events)

    class TimedModel(Model):
        def learn(self, batch):
            super().learn(batch)
            watch.add(len(batch))
            if watch.rates:
                running.stopping.set()

    Model.warm_up(settings.model)
    tune_interpreter()
    with tempfile.TemporaryDirectory() as folder:
        state = State(TimedModel(settings.model))
        running = Learner(settings, ModelFolder(Path(folder)), state, KafkaFeed(settings, state.progress))
        running.run()
    return watch.rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--listings", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    runs = {
        "kafka-python, 500 a poll": (kafka_python_alone, 500),
        "kafka-python, 20,000 a poll": (kafka_python_alone, 20_000),
        "the learner": (learner,),
    }
    rates, port = {name: [] for name in runs}, free_port()
    with (
        tempfile.TemporaryDirectory() as folder,
        redis_server(shutil.which("redis-server"), port, Path(folder), "bench"),
        embedded_broker() as broker,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        topics = fill(broker, options.events, options.listings)
        settings = Settings(
            kafka={"servers": broker, "topics": topics, "api_version": EMBEDDED_API_VERSION},
            redis={"url": f"redis://:bench@127.0.0.1:{port}"},
            learner={"take_over": True},
        )
        for _ in range(options.repeats):
            for name, (run, *arguments) in runs.items():
                rates[name].append(pool.submit(run, settings, options.events, *arguments).result())

    medians = {name: [statistics.median(column) for column in zip(*rows, strict=True)] for name, rows in rates.items()}
    print(f"{options.events:,} events of {options.listings:,} items; medians of {options.repeats} runs")
    print(f"{'':30}{'events/s':>12}{'per CPU-s':>12}")
    for name, (wall, cpu) in medians.items():
        print(f"{name:30}{wall:12,.0f}{cpu:12,.0f}")
    *alone, ours = medians.values()
    wall, cpu = (ours[n] / max(rate[n] for rate in alone) for n in range(2))
    print(f"{'the learner, of the faster':30}{wall:12.0%}{cpu:12.0%}")


if __name__ == "__main__":
    main()
