"""Every partition of some topics, from given offsets on."""

import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress

import numpy as np

from w2v_stream.errors import InputError
from w2v_stream.events.kafka import client
from w2v_stream.events.kafka.brokers import Brokers
from w2v_stream.events.kafka.client import Consumer, KafkaError, LostPlaceError, Partition, Run
from w2v_stream.events.kafka.places import Landmarks, Offsets, Places, by_topic
from w2v_stream.native.arrays import Longs, Mask

log = logging.getLogger(__name__)

BATCH_RECORDS = 20_000
_NOTICE_SECONDS = 60  # for which a loss is named among the problems


@dataclass
class Records:
    """Some of a topic's records, by column."""

    values: list[bytes | None] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)  # of compacted topics only
    _places: list[tuple[int, Sequence[int]]] = field(default_factory=list)  # spelt out only to name a bad record
    _stamps: list[Iterable[int]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.values)

    def extend(self, run: Run, stamped: bool) -> None:
        self.values += run.values
        self.keys += run.keys
        self._places.append((run.partition[1], run.offsets))
        if stamped:  # else the client's objects are freed at once
            self._stamps.append(run.stamps)

    def where(self, kept: Mask) -> "Records":
        some = Records(list(compress(self.values, kept)), list(compress(self.keys, kept)))
        some.partitions, some.offsets = list(compress(self.partitions, kept)), list(compress(self.offsets, kept))
        some.stamps = self.stamps[kept]
        return some

    @cached_property
    def stamps(self) -> Longs:
        """In epoch milliseconds, from a reader that is `stamped`."""
        return np.fromiter(chain.from_iterable(self._stamps), np.int64, len(self))

    @cached_property
    def partitions(self) -> list[int]:
        return [partition for partition, offsets in self._places for _ in offsets]

    @cached_property
    def offsets(self) -> list[int]:
        return [offset for _, offsets in self._places for offset in offsets]


class TopicReader:
    """Reads committed records from the given offsets on, and from the start of any other partition.

    Partitions are assigned, not shared out by a group: two readers that split a topic would each learn half a model.
    The group only shows lag to other tools. One thread calls the methods; any may read the attributes.

    The `compacted` topics are read up to where they ended at the start, and only then are the others begun.
    Of those, the `share` (n, count) is the partitions whose number leaves n when divided by count.
    While `paused`, the others are not read, but their lag is followed.
    """

    def __init__(
        self,
        brokers: Brokers,
        topics: list[str],
        group: str,
        offsets: Offsets,
        *,
        landmarks: Landmarks | None = None,
        stop_on_expired: bool = False,
        compacted: Sequence[str] = (),
        share: tuple[int, int] = (0, 1),
        paused: bool = False,
        stamped: bool = False,
    ) -> None:
        self.connected = False
        self.missing: list[str] = []  # topics that do not exist or may not be read
        self.caught_up = not compacted
        self.lag: dict[Partition, int] = {}
        self.expired = 0  # offsets that were deleted before they were read
        self.rewinds = 0  # times that a partition was truncated or replaced
        self.failed_commits = 0
        self._brokers, self._topics, self._group, self._stop_on_expired = brokers, topics, group, stop_on_expired
        self._unread, self._stamped = topics if paused else [], stamped
        self._places = Places(offsets, landmarks or {})
        self._next = self._places.next
        self._assigned: set[Partition] = set()
        self._lost: dict[Partition, int | None] = {}
        self._replaced: set[Partition] = set()  # those of the lost whose landmarks differ
        self._loss = 0.0, ""  # until when the latest is told, and how
        self._discover_at, self._share = 0.0, share
        self._has_failed = False  # whether a request of this client has
        self._compacted, self._first_ends = list(compacted), dict[Partition, int]()

    def poll(self, most: int = BATCH_RECORDS, wait: float | None = None) -> dict[str, Records]:
        """The next records of each topic, or none after a short wait. The first call may wait for a broker."""
        gathered: dict[str, Records] = {}
        try:
            if not self.caught_up and self._has_reached_first_ends():
                self.caught_up, self._discover_at = True, 0
            if time.monotonic() >= self._discover_at:
                self._discover()
                if self._has_failed:  # kafka-python may never again fetch from a broker that it once failed to find
                    self.close()
                    self._discover()
            if self._lost:
                self._find_places()
            self._gather(gathered, most, client.POLL_SECONDS if wait is None else wait)
        except LostPlaceError as error:
            self._lost |= error.truncated_at
        except KafkaError as error:
            if not error.passing:
                raise
            if self.connected:
                self._assign(self._assigned)  # to compare the landmarks, as the brokers may return with other logs
            self.connected, self._has_failed = False, True
            log.warning("%s; trying again", error)
            self._discover_at = time.monotonic() + 1  # meanwhile, the brokers that do answer are read
            time.sleep(client.POLL_SECONDS)
        return gathered

    def offsets(self) -> Offsets:
        """Where reading would go on after the records that `poll` has returned."""
        return by_topic(self._next)

    def landmarks(self) -> Landmarks:
        return by_topic(self._places.landmarks)

    def problems(self) -> list[str]:
        """As sentences. Any thread may ask."""
        problems = [] if self.connected else ["Kafka's brokers do not answer, or refuse the login."]
        problems += [f"The topic {topic} does not exist, or may not be read." for topic in self.missing]
        until, loss = self._loss
        return [*problems, loss] if time.monotonic() < until else problems

    def commit(self, offsets: Offsets) -> None:
        """Tell lag tools how far the checkpoint is. Nothing depends on it, so a failure is only counted."""
        marks = {(topic, n): offsets[topic][n] for topic, n in self._assigned if n in offsets.get(topic, {})}
        try:
            if marks:
                self._consumer.commit(marks)
        except KafkaError as error:
            self.failed_commits += 1
            log.warning("offsets are not committed to group %r: %s", self._group, error)

    def close(self) -> None:
        self.connected, self._has_failed, self._assigned, self._lost = False, False, set(), {}
        if consumer := vars(self).pop("_consumer", None):
            consumer.close()

    @cached_property
    def _consumer(self) -> Consumer:
        brokers = self._brokers
        log.info("connecting to Kafka at %s with %s", ", ".join(brokers.servers), brokers.checked_client())
        return brokers.load_client().Consumer(brokers, self._group)

    def _gather(self, gathered: dict[str, Records], room: int, wait: float) -> None:
        """All that has arrived, up to one large batch, since the model is fastest that way."""
        while (before := room) > 0:
            for run in self._consumer.fetch(room, wait, self._compacted):
                partition, room = run.partition, room - len(run.values)
                if partition in self._lost:
                    continue
                if (new := self._places.advance(run)) is None:
                    self._lost[partition] = None
                    self._replaced.add(partition)
                elif new.values:
                    gathered.setdefault(partition[0], Records()).extend(new, self._stamped)
                    self.lag[partition] = max(0, self._consumer.highwater(partition) - self._next[partition])
            if room == before:
                return
            wait = 0

    def _has_reached_first_ends(self) -> bool:
        ends = self._first_ends
        return {topic for topic, _ in ends} >= set(self._compacted) and all(self._next[p] >= ends[p] for p in ends)

    def _discover(self) -> None:
        """Take on new topics and partitions, and ask where each ends, which also shows that the brokers are there."""
        topics = self._compacted + (self._topics if self.caught_up else [])
        found = {(topic, number) for topic in topics for number in self._consumer.partitions(topic)}
        self.missing = missing = sorted(set(topics) - {topic for topic, _ in found})
        if missing:
            log.warning("waiting for topics that do not exist or may not be read: %s", ", ".join(missing))
        self._discover_at = time.monotonic() + (1 if missing else client.DISCOVERY_SECONDS)
        own, count = self._share
        found = {(topic, number) for topic, number in found if topic in self._compacted or number % count == own}
        if found != self._assigned:
            self._next.update(self._consumer.oldest(found - set(self._next)))
            self._assign(found)
            log.info("reading %d partitions", len(found))
        for partition, end in self._consumer.ends(found).items():
            self._first_ends[partition] = min(end, self._first_ends.get(partition, end))
            if end > self._next[partition] and partition not in self._lost and partition[0] not in self._unread:
                self._next[partition] = max(self._next[partition], self._consumer.position(partition))
            self.lag[partition] = max(0, end - self._next[partition])
        self.connected = True

    def _find_places(self) -> None:
        """Go on where a new leader's log parts from what was read; else at the oldest record, or stop by policy."""
        oldest, ends = self._consumer.oldest(self._lost), self._consumer.ends(self._lost)
        for partition, truncated_at in self._lost.items():
            wanted, first = self._next[partition], oldest[partition]
            if truncated_at is not None:
                log.warning("%s[%d] was truncated by a change of leader", *partition)
                self._places.move(partition, min(wanted, truncated_at))
                self.rewinds += truncated_at < wanted
            elif partition in self._replaced or wanted > ends[partition]:
                self._restart(partition, first, "it holds other records than were read, as a recreated topic does")
                self.rewinds += 1
            elif wanted < first:
                self._restart(partition, first, f"{first - wanted} offsets expired unread")
                self.expired += first - wanted
            elif self._places.start(partition) < first:
                self._places.move(partition, wanted)  # only the landmark has expired
        self._assign(self._assigned)
        self._discover_at = time.monotonic() + 1  # positions may be the old ones for a moment

    def _restart(self, partition: Partition, oldest: int, cause: str) -> None:
        problem = "{}[{}] cannot be read on from offset {}: {}".format(*partition, self._next[partition], cause)
        if self._stop_on_expired:
            raise InputError(f'{problem}. Set kafka.on_expired = "earliest" to go on at its oldest record')
        log.warning("%s; going on at %d", problem, oldest)
        self._loss = time.monotonic() + _NOTICE_SECONDS, f"The partition {problem}."
        self._places.move(partition, oldest)

    def _assign(self, partitions: set[Partition]) -> None:
        """Whatever is wrong with a partition that was lost shows again, unless it has been put right."""
        self._consumer.assign({each: self._places.start(each) for each in partitions if each[0] not in self._unread})
        self._assigned, self._lost, self._replaced = partitions, {}, set()
        self.lag = {partition: lag for partition, lag in self.lag.items() if partition in partitions}
        self._first_ends = {partition: end for partition, end in self._first_ends.items() if partition in partitions}
