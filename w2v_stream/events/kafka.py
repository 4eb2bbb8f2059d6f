"""Kafka, through kafka-python's public API: a reader of every partition of some topics, and a writer of events."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any

import msgspec
import pyarrow as pa
from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError, LeaderNotAvailableError, LogTruncationError, OffsetOutOfRangeError

from w2v_stream.errors import InputError, W2VError

log = logging.getLogger(__name__)

Offsets = dict[str, dict[int, int]]  # topic: partition: the next offset to read

_POLL_MS = 200
_POLL_RECORDS = 1000
_BATCH_RECORDS = 20_000
_REQUEST_MS = 3000
_DISCOVERY_SECONDS = 5
_WRITER_CONNECT_MS = 10_000
_RECORDS_PER_FLUSH = 10_000


@dataclass
class Records:
    """Some of a topic's records, by column."""

    values: list[bytes | None] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)  # of compacted topics only

    def __len__(self) -> int:
        return len(self.values)

    def extend(self, partition: int, records: list[Any]) -> None:
        self.values += [record.value for record in records]
        self.offsets += [record.offset for record in records]
        self.partitions += [partition] * len(records)


class TopicReader:
    """Reads committed records from the given offsets on, and from the start of any other partition.

    Partitions are assigned, not shared out by a group: two readers that split a topic would each learn half a model.
    The group only shows lag to other tools. One thread calls the methods; any may read the attributes.

    The `compacted` topics are read up to where they ended at the start, and only then are the others begun.
    """

    def __init__(
        self,
        options: dict[str, Any],
        topics: list[str],
        group: str,
        offsets: Offsets,
        *,
        stop_on_expired: bool = False,
        compacted: Sequence[str] = (),
    ) -> None:
        self.connected = False
        self.lag: dict[tuple[str, int], int] = {}
        self.expired = 0  # offsets that were deleted before they were read
        self.rewinds = 0  # times that a partition ended before the offset to read
        self.failed_commits = 0
        self._options, self._topics, self._group, self._stop_on_expired = options, topics, group, stop_on_expired
        self._next = {TopicPartition(t, p): offset for t, known in offsets.items() for p, offset in known.items()}
        self._assigned: set[Any] = set()
        self._consumer: Any = None
        self._discover_at = 0.0
        self.caught_up = not compacted
        self._compacted, self._first_ends = list(compacted), dict[Any, int]()

    def poll(self) -> dict[str, Records]:
        """The next records of each topic, or none after a short wait. The first call waits for a broker."""
        gathered: dict[str, Records] = {}
        with _reporting():
            if self._consumer is None:
                self._connect()
            try:
                if not self.caught_up and self._has_reached_first_ends():
                    self.caught_up, self._discover_at = True, 0
                if time.monotonic() >= self._discover_at:
                    self._discover()
                try:
                    self._gather(gathered)
                except OffsetOutOfRangeError as error:
                    self._restart(list(error.args[0]))
                except LogTruncationError as error:
                    self._rewind(error.divergent_offsets)
            except KafkaError as error:
                if not error.retriable:
                    raise
                self.connected = False
                log.warning("Kafka does not answer (%s); trying again", error)
                time.sleep(_POLL_MS / 1000)
        return gathered

    def offsets(self) -> Offsets:
        """Where reading would go on after the records that `poll` has returned."""
        offsets: Offsets = {}
        for (topic, partition), offset in self._next.items():
            offsets.setdefault(topic, {})[partition] = offset
        return offsets

    def commit(self, offsets: Offsets) -> None:
        """Tell lag tools how far the checkpoint is. Nothing depends on it, so a failure is only counted."""
        marks = {
            tp: OffsetAndMetadata(offsets[tp.topic][tp.partition], "", -1)
            for tp in self._assigned
            if tp.partition in offsets.get(tp.topic, {})
        }
        try:
            if marks:
                self._consumer.commit(marks, timeout_ms=_REQUEST_MS)
        except KafkaError as error:
            self.failed_commits += 1
            log.warning("cannot commit offsets to group %r: %s", self._group, error)

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close(autocommit=False, timeout_ms=_REQUEST_MS)

    def _connect(self) -> None:
        log.info("connecting to Kafka at %s", ", ".join(self._options["bootstrap_servers"]))
        self._consumer = KafkaConsumer(
            **self._options,
            client_id="w2v-stream",
            group_id=self._group,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            max_poll_records=_POLL_RECORDS,
            fetch_max_wait_ms=_POLL_MS,
            metadata_max_age_ms=_DISCOVERY_SECONDS * 1000,
            reconnect_backoff_max_ms=5000,
            bootstrap_timeout_ms=None,
            metrics_enabled=False,
        )
        self._consumer.bootstrap()
        self.connected = True

    def _gather(self, gathered: dict[str, Records]) -> None:
        """Many small polls, since kafka-python is fastest that way, for one large batch, since the model is."""
        room, wait_ms = _BATCH_RECORDS, _POLL_MS
        while room > 0 and (fetched := self._consumer.poll(wait_ms)):
            for tp, records in fetched.items():
                gathered.setdefault(tp.topic, Records()).extend(tp.partition, records)
                if tp.topic in self._compacted:
                    gathered[tp.topic].keys += [record.key for record in records]
                self._next[tp] = records[-1].offset + 1
                self.lag[tp] = max(0, self._consumer.highwater(tp) - self._next[tp])
                room -= len(records)
            wait_ms = 0

    def _has_reached_first_ends(self) -> bool:
        ends = self._first_ends
        return {tp.topic for tp in ends} >= set(self._compacted) and all(self._next[tp] >= ends[tp] for tp in ends)

    def _discover(self) -> None:
        """Take on new topics and partitions, and ask where each ends, which also shows that the brokers are there."""
        topics = self._compacted + (self._topics if self.caught_up else [])
        found = {TopicPartition(t, p) for t in topics for p in self._consumer.partitions_for_topic(t)}
        missing = set(topics) - {tp.topic for tp in found}
        if missing:
            log.warning("waiting for topics that do not exist or may not be read: %s", ", ".join(sorted(missing)))
        self._discover_at = time.monotonic() + (1 if missing else _DISCOVERY_SECONDS)
        if found - self._assigned:
            self._next.update(_asked(self._consumer.beginning_offsets, found - set(self._next)))
            self._assigned |= found
            self._consumer.assign(list(self._assigned))
            for tp in self._assigned:
                self._consumer.seek(tp, self._next[tp])
            log.info("reading %d partitions", len(self._assigned))
        for tp, end in _asked(self._consumer.end_offsets, found).items():
            self._first_ends.setdefault(tp, end)
            if end > self._next[tp]:
                # The position is past the markers and aborted records of transactions, which `poll` never shows.
                self._next[tp] = self._consumer.position(tp, _REQUEST_MS) or self._next[tp]
            self.lag[tp] = max(0, end - self._next[tp])
        self.connected = True

    def _restart(self, partitions: list[Any]) -> None:
        """Go on at the oldest record that is left, unless the policy is to stop."""
        for tp, oldest in _asked(self._consumer.beginning_offsets, partitions).items():
            gap = oldest - self._next[tp]
            cause = f"{gap} offsets expired unread" if gap > 0 else "it ends sooner, as a recreated topic does"
            problem = f"{tp.topic}[{tp.partition}] has no offset {self._next[tp]}: {cause}"
            if self._stop_on_expired:
                raise InputError(f'{problem}. Set kafka.on_expired = "earliest" to go on at its oldest record')
            log.warning("%s; going on at %d", problem, oldest)
            self.expired += max(0, gap)
            self.rewinds += gap < 0
            self._seek(tp, oldest)

    def _rewind(self, divergent: dict[Any, Any]) -> None:
        """A new leader has lost records that were already read: go on where its log parts from them."""
        for tp, mark in divergent.items():
            log.warning("%s[%d] was truncated by a change of leader", tp.topic, tp.partition)
            self.rewinds += 1
            self._seek(tp, mark.offset if mark else self._next[tp])

    def _seek(self, tp: Any, offset: int) -> None:
        self._next[tp] = offset
        self._consumer.seek(tp, offset)


class EventWriter:
    """Writes one JSON record an event, keyed by session, so that a session's events stay in order."""

    def __init__(self, options: dict[str, Any], topic: str, codec: str | None = "lz4") -> None:
        self._topic = topic
        with _reporting():
            self._producer = KafkaProducer(
                **options,
                client_id="w2v-stream",
                compression_type=codec,
                batch_size=256 * 1024,
                linger_ms=200,
                bootstrap_timeout_ms=_WRITER_CONNECT_MS,
                max_block_ms=_WRITER_CONNECT_MS,
                metrics_enabled=False,
            )

    def write(self, events: pa.Table) -> None:
        """Send a table with the canonical columns, and return once the brokers have all of it."""
        for batch in events.to_batches(_RECORDS_PER_FLUSH):
            self.send(self._topic, ((event["session_id"], event) for event in batch.to_pylist()))

    def send(self, topic: str, records: Iterable[tuple[str, Any]]) -> None:
        """Send pairs of a key and a JSON value, and return once the brokers have them all."""
        send, encode, rest = self._producer.send, msgspec.json.encode, iter(records)
        with _reporting():
            while sent := [send(topic, encode(value), key.encode()) for key, value in islice(rest, _RECORDS_PER_FLUSH)]:
                self._producer.flush()
                for future in sent:
                    if future.failed():
                        raise future.exception

    def close(self) -> None:
        self._producer.close(timeout=_REQUEST_MS / 1000)


def _asked(offsets_of: Callable[..., dict[Any, int]], partitions: Iterable[Any]) -> dict[Any, int]:
    """A topic at a time: kafka-python looks for leaders if it knows none, but raises KeyError if it knows some."""
    topics = (list(same) for _, same in groupby(sorted(partitions), lambda tp: tp.topic))
    try:
        return {tp: offset for same in topics for tp, offset in offsets_of(same, _REQUEST_MS).items()}
    except KeyError as error:
        raise LeaderNotAvailableError(error) from None


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise W2VError(f"cannot use Kafka: {error}") from error
