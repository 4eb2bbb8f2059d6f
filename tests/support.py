"""Servers, services and records for the tests."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import redis
from kafka import KafkaProducer
from prometheus_client.parser import text_string_to_metric_families

from tests.ports import free_port
from w2v_stream.events.kafka.pure import options_of
from w2v_stream.events.kafka.writer import EventWriter
from w2v_stream.runtime.local import Child, redis_server

PATIENCE_SECONDS = int(
    os.environ.get("TEST_PATIENCE_SECONDS", 180)
)  # enough for a child to compile the kernels on a busy machine
W2V_STREAM = [sys.executable, "-m", "w2v_stream"]


def eventually(condition):
    """Wait until `condition()` gives something true, and return that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def program(name):
    found = shutil.which(name, path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    assert found, f"{name} is missing: `make test` installs it"
    return found


def check_metrics(text):
    checked = subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def send(kafka, values, topic=None, partition=0, **options):
    """Write raw records to one partition. What is neither bytes nor None is written as JSON."""
    with KafkaProducer(**options_of(kafka), linger_ms=50, **options) as producer:
        for value in values:
            raw = value if isinstance(value, bytes | None) else json.dumps(value).encode()
            producer.send(topic or kafka.topics[0], raw, key=b"key", partition=partition)


def produce(kafka, table):
    with closing(EventWriter(kafka, kafka.topics[0])) as writer:
        writer.write(table)


def item_counts(*tables):
    return dict(Counter(item for table in tables for item in table["item_id"].to_pylist()))


def variables_of(kafka):
    return {
        "kafka_servers": ",".join(kafka.servers),
        "kafka_topics": ",".join(kafka.topics),
        "kafka_client": kafka.client,
        "kafka_api_version": kafka.api_version or "",
    }


class RedisServer:
    """A Redis that can be stopped, and started again, empty, at the same address."""

    password = "a-secret-of-the-tests"

    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.url = f"redis://:{self.password}@127.0.0.1:{self._port}"
        self.client = redis.Redis.from_url(self.url, retry=None)

    def start(self):
        self._child = redis_server(program("redis-server"), self._port, self._folder, self.password)
        eventually(lambda: self._child.check() or "Ready to accept" in self._child.output())

    def stop(self):
        self._child.stop()

    def signal(self, number):
        self._child.process.send_signal(number)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Service(Child):
    """A `w2v-stream` process. `variables` are settings, such as `redis_url`. It serves HTTP on `port`.

    `within` is a command that runs it.
    """

    def __init__(self, command, log, variables, within=()):
        self.port = free_port()
        ports = {"api_port": self.port, "learner_metrics_port": self.port, "learner_publish_seconds": 0.1}
        ports["mirror_metrics_port"] = self.port
        variables = {f"W2V_{name.upper()}": str(value) for name, value in (ports | variables).items()}
        super().__init__(command[0], [*map(str, within), *W2V_STREAM, *map(str, command)], log, variables)

    def get(self, path, **query):
        """The answer, once the process listens."""

        def attempt():
            self.check()
            try:
                return httpx.get(f"http://127.0.0.1:{self.port}{path}", params=query, trust_env=False, verify=False)
            except httpx.TransportError:
                return None

        return eventually(attempt)

    def metric(self, name, **labels):
        """The sum of the samples with these labels, once the process has got as far as having any metrics."""
        return sum(sample.value for sample in self._samples(name, labels))

    def _samples(self, name, labels):
        text = eventually(lambda: "w2v_" in (text := self.get("/metrics").text) and text)
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return [s for s in samples if s.name == f"w2v_{name}" and labels.items() <= s.labels.items()]

    def reach(self, name, value, **labels):
        eventually(lambda: self.metric(name, **labels) == value)

    def complain(self, words):
        """Wait until /readyz names a problem with these words in it."""
        eventually(lambda: words in self.get("/readyz").text)

    def recover(self):
        eventually(lambda: self.get("/readyz").status_code == 200)

    @contextmanager
    def frozen(self):
        """It stands still meanwhile."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def failure(self):
        """The last line of a process that is expected to refuse."""
        assert self.process.wait(PATIENCE_SECONDS) != 0
        assert "Traceback" not in self.output()
        # Ray may pass on a learner's lines after that one.
        return [line for line in self.output().strip().splitlines() if not re.search(r"\(.*pid=\d+\)", line)][-1]
