"""The client on kafka-python's public API."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition, errors

from w2v_stream.events.kafka import client
from w2v_stream.events.kafka.brokers import Brokers
from w2v_stream.events.kafka.client import KafkaError, LostPlaceError, Partition, Record, Run, offsets_of

_POLL_RECORDS = 1000  # it is fastest with small polls
# It calls these lasting, but they come while a broker restarts.
_PASSING = errors.UnknownBrokerIdError, errors.UnknownError, errors.InvalidReceiveError


def options_of(brokers: Brokers) -> dict[str, Any]:
    return {
        "bootstrap_servers": brokers.servers,
        "client_id": client.CLIENT_ID,
        "api_version": brokers.api_version and tuple(map(int, brokers.api_version.split("."))),
        "security_protocol": brokers.protocol,
        "ssl_cafile": brokers.tls_ca and str(brokers.tls_ca),
        "ssl_certfile": brokers.tls_cert and str(brokers.tls_cert),
        "ssl_keyfile": brokers.tls_key and str(brokers.tls_key),
        "ssl_password": brokers.tls_key_password and brokers.tls_key_password.get_secret_value(),
        "sasl_mechanism": brokers.sasl,
        "sasl_plain_username": brokers.username,
        "sasl_plain_password": brokers.password and brokers.password.get_secret_value(),
    }


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except errors.LogTruncationError as error:
        raise LostPlaceError({tp: mark and mark.offset for tp, mark in error.divergent_offsets.items()}) from error
    except errors.OffsetOutOfRangeError as error:
        raise LostPlaceError(dict.fromkeys(error.args[0])) from error
    except errors.KafkaError as error:
        raise KafkaError(error, passing=error.retriable or isinstance(error, _PASSING)) from error


class Consumer:
    @_reporting()
    def __init__(self, brokers: Brokers, group: str) -> None:
        """Waits for a broker."""
        self._timeout = client.REQUEST_SECONDS * 1000
        self._consumer = KafkaConsumer(
            **options_of(brokers),
            group_id=group,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            max_poll_records=_POLL_RECORDS,
            fetch_max_wait_ms=int(client.POLL_SECONDS * 1000),
            metadata_max_age_ms=client.DISCOVERY_SECONDS * 1000,
            reconnect_backoff_max_ms=5000,
            bootstrap_timeout_ms=None,
            metrics_enabled=False,
        )
        self._consumer.bootstrap()

    @_reporting()
    def partitions(self, topic: str) -> Collection[int]:
        try:
            return set(self._consumer.partitions_for_topic(topic))
        except (errors.UnknownTopicOrPartitionError, errors.TopicAuthorizationFailedError):
            return ()

    @_reporting()
    def assign(self, offsets: dict[Partition, int]) -> None:
        self._consumer.assign(_named(offsets))
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    def fetch(self, most: int, wait: float, keyed: Collection[str]) -> Iterator[Run]:
        with _reporting():
            fetched = self._consumer.poll(wait * 1000, min(most, _POLL_RECORDS))
        for partition, records in fetched.items():
            keys = [record.key for record in records] if partition.topic in keyed else []
            values, stamps = [record.value for record in records], map(attrgetter("timestamp"), records)
            yield Run(partition, offsets_of(records, attrgetter("offset")), values, keys, stamps)

    def oldest(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(self._consumer.beginning_offsets, partitions)

    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(self._consumer.end_offsets, partitions)

    def highwater(self, partition: Partition) -> int:
        return self._consumer.highwater(TopicPartition(*partition)) or 0

    @_reporting()
    def position(self, partition: Partition) -> int:
        return self._consumer.position(TopicPartition(*partition), self._timeout) or 0

    @_reporting()
    def commit(self, offsets: dict[Partition, int]) -> None:
        marks = {TopicPartition(*partition): OffsetAndMetadata(at, "", -1) for partition, at in offsets.items()}
        self._consumer.commit(marks, timeout_ms=self._timeout)

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=self._timeout)

    @_reporting()
    def _offsets(self, ask: Any, partitions: Collection[Partition]) -> dict[Partition, int]:
        """A topic at a time: kafka-python looks for leaders if it knows none, but raises KeyError if it knows some."""
        topics = (_named(list(same)) for _, same in groupby(sorted(partitions), itemgetter(0)))
        try:
            return {partition: at for same in topics for partition, at in ask(same, self._timeout).items()}
        except KeyError as error:
            raise KafkaError(f"no leader is known for {error}", passing=True) from error


class Producer:
    @_reporting()
    def __init__(self, brokers: Brokers, codec: str | None) -> None:
        patience = client.WRITE_SECONDS * 1000
        self._producer = KafkaProducer(
            **options_of(brokers),
            acks="all",
            enable_idempotence=True,
            compression_type=codec,
            batch_size=client.WRITE_BATCH_BYTES,
            linger_ms=200,  # a flush does not wait for it
            bootstrap_timeout_ms=patience,
            max_block_ms=patience,
            request_timeout_ms=patience // 2,
            delivery_timeout_ms=patience,
            metrics_enabled=False,
        )

    @_reporting()
    def send(self, topic: str, records: Sequence[Record]) -> None:
        sent = [self._producer.send(topic, value, key) for key, value in records]
        self._producer.flush(client.WRITE_SECONDS)
        for future in sent:
            if future.failed():
                raise future.exception

    def close(self) -> None:
        self._producer.close(timeout=client.REQUEST_SECONDS)


def _named(partitions: Collection[Partition]) -> list[Any]:
    return [TopicPartition(*partition) for partition in partitions]
