"""Every partition of some topics, from given offsets on."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from w2v_stream.errors import InputError
from w2v_stream.events.kafka import client
from w2v_stream.events.kafka.brokers import Brokers
from w2v_stream.events.kafka.client import Consumer, KafkaError, LostPlaceError, Partition, Run

log = logging.getLogger(__name__)

Offsets = dict[str, dict[int, int]]  # topic: partition: the next offset to read

_BATCH_RECORDS = 20_000


@dataclass
class Records:
    """Some of a topic's records, by column."""

    values: list[bytes | None] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)  # of compacted topics only
    _places: list[tuple[int, Sequence[int]]] = field(default_factory=list)  # spelt out only to name a bad record

    def __len__(self) -> int:
        return len(self.values)

    def extend(self, run: Run) -> None:
        self.values += run.values
        self.keys += run.keys
        self._places.append((run.partition[1], run.offsets))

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
    """

    def __init__(
        self,
        brokers: Brokers,
        topics: list[str],
        group: str,
        offsets: Offsets,
        *,
        stop_on_expired: bool = False,
        compacted: Sequence[str] = (),
    ) -> None:
        self.connected = False
        self.missing: list[str] = []  # topics that do not exist or may not be read
        self.caught_up = not compacted
        self.lag: dict[Partition, int] = {}
        self.expired = 0  # offsets that were deleted before they were read
        self.rewinds = 0  # times that a partition ended before the offset to read
        self.failed_commits = 0
        self._brokers, self._topics, self._group, self._stop_on_expired = brokers, topics, group, stop_on_expired
        self._next = {(topic, number): at for topic, known in offsets.items() for number, at in known.items()}
        self._assigned: set[Partition] = set()
        self._lost: dict[Partition, int | None] = {}
        self._discover_at = 0.0
        self._compacted, self._first_ends = list(compacted), dict[Partition, int]()

    def poll(self) -> dict[str, Records]:
        """The next records of each topic, or none after a short wait. The first call may wait for a broker."""
        gathered: dict[str, Records] = {}
        try:
            if self._lost:
                self._find_places()
            if not self.caught_up and self._has_reached_first_ends():
                self.caught_up, self._discover_at = True, 0
            if time.monotonic() >= self._discover_at:
                self._discover()
            self._gather(gathered)
        except LostPlaceError as error:
            self._lost |= error.truncated_at
        except KafkaError as error:
            if not error.passing:
                raise
            self.connected = False
            log.warning("%s; trying again", error)
            self._discover_at = time.monotonic() + 1  # meanwhile, the brokers that do answer are read
            time.sleep(client.POLL_SECONDS)
        return gathered

    def offsets(self) -> Offsets:
        """Where reading would go on after the records that `poll` has returned."""
        offsets: Offsets = {}
        for (topic, partition), offset in self._next.items():
            offsets.setdefault(topic, {})[partition] = offset
        return offsets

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
        if consumer := vars(self).pop("_consumer", None):
            consumer.close()

    @cached_property
    def _consumer(self) -> Consumer:
        brokers = self._brokers
        log.info("connecting to Kafka at %s with %s", ", ".join(brokers.servers), brokers.checked_client())
        return brokers.load_client().Consumer(brokers, self._group)

    def _gather(self, gathered: dict[str, Records]) -> None:
        """All that has arrived, up to one large batch, since the model is fastest that way."""
        room, wait = _BATCH_RECORDS, client.POLL_SECONDS
        while (before := room) > 0:
            for run in self._consumer.fetch(room, wait, self._compacted):
                gathered.setdefault(run.partition[0], Records()).extend(run)
                self._next[run.partition] = at = run.offsets[-1] + 1
                self.lag[run.partition] = max(0, self._consumer.highwater(run.partition) - at)
                room -= len(run.values)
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
        if new := found - self._assigned:
            self._next.update(self._consumer.oldest(new - set(self._next)))
            self._assign(self._assigned | new)
            log.info("reading %d partitions", len(self._assigned))
        for partition, end in self._consumer.ends(found).items():
            self._first_ends.setdefault(partition, end)
            if end > self._next[partition]:
                self._next[partition] = max(self._next[partition], self._consumer.position(partition))
            self.lag[partition] = max(0, end - self._next[partition])
        self.connected = True

    def _find_places(self) -> None:
        """Go on where a new leader's log parts from what was read; else at the oldest record, or stop by policy."""
        oldest, ends = self._consumer.oldest(self._lost), self._consumer.ends(self._lost)
        for partition, truncated_at in self._lost.items():
            name, wanted = "{}[{}]".format(*partition), self._next[partition]
            if truncated_at is not None:
                log.warning("%s was truncated by a change of leader", name)
                self._next[partition] = min(wanted, truncated_at)
            elif not oldest[partition] <= wanted <= ends[partition]:
                gap = oldest[partition] - wanted
                cause = f"{gap} offsets expired unread" if gap > 0 else "it ends sooner, as a recreated topic does"
                problem = f"{name} has no offset {wanted}: {cause}"
                if self._stop_on_expired:
                    raise InputError(f'{problem}. Set kafka.on_expired = "earliest" to go on at its oldest record')
                log.warning("%s; going on at %d", problem, oldest[partition])
                self.expired += max(0, gap)
                self._next[partition] = oldest[partition]
            self.rewinds += self._next[partition] < wanted
        self._assign(self._assigned)
        self._lost, self._discover_at = {}, time.monotonic() + 1  # positions may be the old ones for a moment

    def _assign(self, partitions: set[Partition]) -> None:
        self._consumer.assign({partition: self._next[partition] for partition in partitions})
        self._assigned = partitions
