import pytest

from tests.faults.broker import Broker
from tests.faults.shop import Shop
from tests.support import variables_of
from w2v_stream.runtime.local import EMBEDDED_API_VERSION
from w2v_stream.runtime.settings import KafkaSettings


@pytest.fixture
def broker():
    with Broker() as broker:
        broker.create("events", 4)
        yield broker


@pytest.fixture
def client():
    """Only the tests of Kafka itself run on both."""
    return "confluent-kafka"


@pytest.fixture
def kafka(broker, client):
    return KafkaSettings(servers=broker.servers, client=client, api_version=EMBEDDED_API_VERSION)


@pytest.fixture
def shop(kafka):
    return Shop(kafka)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def variables(kafka, folder):
    return variables_of(kafka) | {"folder": folder, "learner_checkpoint_seconds": 0.2}


@pytest.fixture
def learn(variables, start):
    """In this order, learners end before their broker."""
    return lambda *flags, **more: start("learn", *flags, **variables | more)
