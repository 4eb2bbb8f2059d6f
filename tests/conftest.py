"""Real servers and real processes on loopback. A missing program fails a test; `make test` installs them."""

import os
import uuid
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import settings
from kafka import KafkaAdminClient

from tests.servers import KINDS, running
from tests.support import RedisServer, Service
from w2v_stream.events.kafka.brokers import CLIENTS
from w2v_stream.events.kafka.pure import options_of
from w2v_stream.runtime.local import EMBEDDED_API_VERSION, embedded_broker
from w2v_stream.runtime.settings import KafkaSettings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

REAL_BROKER = os.environ.get("TEST_KAFKA_SERVERS")


@pytest.fixture(autouse=True)
def _no_settings_from_the_shell(monkeypatch):
    for variable in [name for name in os.environ if name.startswith("W2V_")]:
        monkeypatch.delenv(variable)


@pytest.fixture(scope="session")
def embedded():
    with embedded_broker() as address:
        yield address


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def embedded_kafka(embedded, client):
    """Settings for a new topic on the embedded broker, for tests that rely on how it behaves."""
    topic = f"test-{uuid.uuid4().hex}"
    return KafkaSettings(servers=embedded, client=client, topics=topic, api_version=EMBEDDED_API_VERSION)


@pytest.fixture
def kafka(embedded_kafka):
    """Settings for a new topic of four partitions: on the broker that TEST_KAFKA_SERVERS names, if it is set."""
    if not REAL_BROKER:
        yield embedded_kafka
        return
    real = KafkaSettings(servers=REAL_BROKER, client=embedded_kafka.client, topics=embedded_kafka.topics)
    with KafkaAdminClient(**options_of(real)) as admin:
        admin.create_topics({real.topics[0]: {"num_partitions": 4, "replication_factor": 1}})
        yield real
        admin.delete_topics(real.topics)


@pytest.fixture
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def urls(tmp_path_factory):
    """Gives the URL of a kind of server. Tests share these, so each uses a model name of its own."""
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(running(kind, tmp_path_factory.mktemp(kind))))


@pytest.fixture(scope="session", params=KINDS)
def any_redis(request, urls):
    return urls(request.param)


@pytest.fixture
def start(tmp_path_factory):
    """Starts `w2v-stream learn` or `serve` on a port of its own, and ends it after the test."""
    with ExitStack() as stack:
        yield lambda *command, **variables: stack.enter_context(
            Service(command, tmp_path_factory.mktemp("service") / "log", variables)
        )
