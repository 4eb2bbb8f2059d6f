"""The client on confluent-kafka, whose librdkafka fetches, checks and unpacks records outside the GIL."""

import logging
import re
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaException, Message, TopicPartition

from w2v_stream.events.kafka import client
from w2v_stream.events.kafka.brokers import Brokers
from w2v_stream.events.kafka.client import KafkaError, LostPlaceError, Partition, Record, Run, offsets_of

log = logging.getLogger(__name__)

Code = confluent_kafka.KafkaError
_LASTING = {  # librdkafka recovers from all else by itself
    Code._INVALID_ARG,
    Code._BAD_COMPRESSION,
    Code._BAD_MSG,
    Code._NOT_IMPLEMENTED,
    Code.TOPIC_AUTHORIZATION_FAILED,
}


def _options_of(brokers: Brokers) -> dict[str, Any]:
    options = {
        "bootstrap.servers": ",".join(brokers.servers),
        "client.id": client.CLIENT_ID,
        "security.protocol": brokers.protocol,
        "ssl.endpoint.identification.algorithm": "https",
        "ssl.ca.location": brokers.tls_ca and str(brokers.tls_ca),
        "ssl.certificate.location": brokers.tls_cert and str(brokers.tls_cert),
        "ssl.key.location": brokers.tls_cert and str(brokers.tls_key or brokers.tls_cert),
        "ssl.key.password": brokers.tls_key_password and brokers.tls_key_password.get_secret_value(),
        "sasl.mechanism": brokers.sasl,
        "sasl.username": brokers.username,
        "sasl.password": brokers.password and brokers.password.get_secret_value(),
        "reconnect.backoff.ms": 500,
        "reconnect.backoff.max.ms": 5000,
        "enable.metrics.push": False,
        "logger": logging.getLogger("librdkafka"),
    }
    return {name: value for name, value in options.items() if value is not None}


def _translated(error: Any) -> KafkaError:
    return KafkaError(error.str(), passing=not error.fatal() and error.code() not in _LASTING)


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise _translated(error.args[0]) from error
    except BufferError as error:
        raise KafkaError(error, passing=True) from error


class Consumer:
    @_reporting()
    def __init__(self, brokers: Brokers, group: str) -> None:
        self._timeout, self._turn = client.REQUEST_SECONDS, threading.Lock()
        options = {
            "group.id": group,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "auto.offset.reset": "error",
            "isolation.level": "read_committed",
            "check.crcs": True,
            "fetch.wait.max.ms": int(client.POLL_SECONDS * 1000),
            "fetch.queue.backoff.ms": 10,  # by default, a full queue stops fetching for a second
            "session.timeout.ms": self._timeout * 1000,  # with no group joined, only how long a commit may wait
        }
        self._consumer = confluent_kafka.Consumer(_options_of(brokers) | options)

    @_reporting()
    def partitions(self, topic: str) -> Collection[int]:
        return set(self._consumer.list_topics(topic, self._timeout).topics[topic].partitions)

    @_reporting()
    def assign(self, offsets: dict[Partition, int]) -> None:
        self._consumer.assign(_named(offsets))

    def fetch(self, most: int, wait: float, keyed: Collection[str]) -> Iterator[Run]:
        with _reporting():  # `consume` waits until it has as many as it was asked for
            messages = self._consumer.consume(most, 0) or self._consumer.consume(1, wait)
        failed = list(filter(Message.error, messages))
        good = [message for message in messages if not message.error()] if failed else messages
        for topic, of_topic in groupby(good, Message.topic):
            for number, of_partition in groupby(of_topic, Message.partition):
                run = list(of_partition)
                keys = list(map(Message.key, run)) if topic in keyed else []
                partition: Any = topic, number
                stamps = (message.timestamp()[1] for message in run)
                yield Run(partition, offsets_of(run, Message.offset), list(map(Message.value, run)), keys, stamps)
        _raise_for(failed)

    def oldest(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets_at(confluent_kafka.OFFSET_BEGINNING, partitions)

    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets_at(confluent_kafka.OFFSET_END, partitions)

    def highwater(self, partition: Partition) -> int:
        return self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)[1]

    @_reporting()
    def position(self, partition: Partition) -> int:
        return max(0, self._consumer.position([TopicPartition(*partition)])[0].offset)

    @_reporting()
    def commit(self, offsets: dict[Partition, int]) -> None:
        try:
            _checked(self._bounded(lambda: self._consumer.commit(offsets=_named(offsets), asynchronous=False)))
        except TimeoutError:
            raise KafkaError("the group's coordinator does not answer", passing=True) from None

    def close(self) -> None:
        with suppress(TimeoutError):
            self._bounded(self._consumer.close)

    def _bounded(self, call: Callable[[], Any]) -> Any:
        """A commit can wait for ever if its coordinator goes away. It is then left behind, and `close` follows it."""
        outcome = Future[Any]()

        def run() -> None:
            with self._turn:
                try:
                    outcome.set_result(call())
                except Exception as error:
                    outcome.set_exception(error)

        threading.Thread(target=run, name="kafka", daemon=True).start()
        return outcome.result(2 * self._timeout)

    @_reporting()
    def _offsets_at(self, mark: int, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Kafka takes the marks for either end as times, so one request a broker covers all its partitions."""
        asked = _named(dict.fromkeys(partitions, mark))
        return _checked(self._consumer.offsets_for_times(asked, self._timeout)) if asked else {}


class Producer:
    @_reporting()
    def __init__(self, brokers: Brokers, codec: str | None) -> None:
        options = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "compression.type": codec or "none",
            "batch.size": client.WRITE_BATCH_BYTES,
            "linger.ms": 200,  # a flush does not wait for it
            "message.timeout.ms": client.WRITE_SECONDS * 1000,
        }
        self._producer = confluent_kafka.Producer(_options_of(brokers) | options)

    @_reporting()
    def send(self, topic: str, records: Sequence[Record]) -> None:
        outcomes: list[Any] = []

        def note(error: Any, _: Message) -> None:
            outcomes.append(error)

        for key, value in records:
            self._producer.produce(topic, value, key, on_delivery=note)
        self._producer.flush(client.WRITE_SECONDS + client.REQUEST_SECONDS)
        if error := next(filter(None, outcomes), None):
            raise KafkaException(error)
        if len(outcomes) < len(records):
            raise KafkaError("the brokers do not answer", passing=True)

    def close(self) -> None:
        self._producer.purge(blocking=False)  # only what a failed `send` has left
        self._producer.poll(0)


def _named(offsets: dict[Partition, int]) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def _checked(answers: list[TopicPartition]) -> dict[Partition, int]:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return {(answer.topic, answer.partition): answer.offset for answer in answers}


def _raise_for(failed: list[Any]) -> None:
    lost: dict[Partition, int | None] = {}
    for message in failed:
        if message.error().code() == Code._AUTO_OFFSET_RESET:
            # Only the text says where a new leader's log ends.
            end = re.search(r"truncation detected.*broker end offset is (\d+)", message.error().str())
            lost[message.topic(), message.partition()] = int(end[1]) if end else None
        elif (error := _translated(message.error())).passing:
            log.warning("%s", error)
        else:
            raise error
    if lost:
        raise LostPlaceError(lost)
