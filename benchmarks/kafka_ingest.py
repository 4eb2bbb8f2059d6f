"""The learner's rate from Kafka on each client, beside kafka-python alone and the usual hand-made pipeline.

One JSON event a record, lz4, from the embedded broker. The learner is the real one at its default settings, publishing
to a real Redis. kafka-python alone does nothing with the records. The hand-made pipeline parses them with json, groups
them by session and updates a gensim model, and neither saves nor publishes it. Each run has a process of its own, with
the same tuning of the interpreter, and is timed from the end of its first batch to its last record.
"""

import argparse
import json
import multiprocessing
import shutil
import statistics
import tempfile
import time
from collections import defaultdict, deque
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

import msgspec
from confluent_kafka import Producer
from kafka import KafkaConsumer, TopicPartition

from w2v_stream.events.kafka.pure import options_of
from w2v_stream.events.simulator import Marketplace
from w2v_stream.learning.model import Model
from w2v_stream.runtime.kafka_feed import KafkaFeed
from w2v_stream.runtime.learner import Learner, tune_interpreter
from w2v_stream.runtime.local import EMBEDDED_API_VERSION, embedded_broker, redis_server
from w2v_stream.runtime.opening import Opened
from w2v_stream.runtime.ports import free_port
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.state import State

EVENTS_PER_TOPIC = 250_000  # the embedded broker keeps about 5 MB in each of a topic's four partitions
EVENTS_PER_UPDATE = 50_000  # each of gensim's updates passes over its whole vocabulary


def fill(broker, events, market):
    topics = []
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


def polls(settings, poll_records):
    with KafkaConsumer(
        **options_of(settings.kafka),
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        max_poll_records=poll_records,
        metrics_enabled=False,
    ) as consumer:
        consumer.assign([TopicPartition(topic, n) for topic in settings.kafka.topics for n in range(4)])
        tune_interpreter()
        while True:
            yield consumer.poll(200).values()


def kafka_python_alone(settings, events, poll_records):
    watch = Stopwatch(events)
    for fetched in polls(settings, poll_records):
        watch.add(sum(map(len, fetched)))
        if watch.rates:
            break
    return watch.rates


def hand_made(settings, events):
    from gensim.models import Word2Vec

    ours, watch = settings.model, Stopwatch(events)
    model = Word2Vec(vector_size=ours.dim, window=ours.window, negative=ours.negatives, sg=1, min_count=1, workers=1)
    sessions, waiting = defaultdict(list), 0
    for fetched in polls(settings, 1000):
        for record in chain.from_iterable(fetched):
            event = json.loads(record.value)
            if event["item_id"]:
                sessions[event["session_id"]].append(event["item_id"])
            waiting += 1
        if waiting >= min(EVENTS_PER_UPDATE, events - watch.seen):
            model.build_vocab(sessions.values(), update=bool(watch.seen))
            model.train(list(sessions.values()), total_examples=len(sessions), epochs=1)
            watch.add(waiting)
            sessions, waiting = defaultdict(list), 0
        if watch.rates:
            break
    return watch.rates


def learner(settings, events, client):
    settings = settings.model_copy(update={"kafka": settings.kafka.model_copy(update={"client": client})})
    watch, in_flight = Stopwatch(events), deque()

    class CountingFeed(KafkaFeed):
        def poll(self):
            before, batches = self._records, super().poll()
            in_flight.append(self._records - before)
            return batches

    class TimedLearner(Learner):
        def _learn(self, *arguments):
            super()._learn(*arguments)
            watch.add(in_flight.popleft())
            if watch.rates:
                self.stopping.set()

    Model.warm_up(settings.model)
    tune_interpreter()
    with tempfile.TemporaryDirectory() as folder:
        state = State(Model(settings.model))
        TimedLearner(settings, ModelFolder(Path(folder)), Opened(state), CountingFeed(settings, state.progress)).run()
    return watch.rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=500_000)
    parser.add_argument("--listings", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()

    alone = {f"kafka-python alone, {size:,} a poll": (kafka_python_alone, size) for size in (500, 20_000)}
    usual, pure, confluent = (
        "kafka-python, json and gensim",
        "the learner, kafka-python",
        "the learner, confluent-kafka",
    )
    runs = alone | {usual: (hand_made,), pure: (learner, "kafka-python"), confluent: (learner, "confluent-kafka")}
    rates, port = {name: [] for name in runs}, free_port()
    with (
        tempfile.TemporaryDirectory() as folder,
        redis_server(shutil.which("redis-server"), port, Path(folder), "bench"),
        embedded_broker() as broker,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        topics = fill(broker, options.events, Marketplace(listings=options.listings))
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
    print(f"{'':60}{'events/s':>12}{'per CPU-s':>12}")
    for name, (wall, cpu) in medians.items():
        print(f"{name:60}{wall:12,.0f}{cpu:12,.0f}")
    for ours, peers in [(pure, alone), (confluent, [pure]), (pure, [usual]), (confluent, [usual])]:
        wall, cpu = (medians[ours][n] / max(medians[peer][n] for peer in peers) for n in range(2))
        peer = "the faster alone" if peers is alone else peers[0]
        print(f"{f'{ours} / {peer}':60}{wall:12.2f}{cpu:12.2f}")


if __name__ == "__main__":
    main()
