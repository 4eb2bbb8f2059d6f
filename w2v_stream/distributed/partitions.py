"""A learner's side of Kafka: the ordinary feed on its share of the partitions, a round at a time."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from prometheus_client import Metric

from w2v_stream.events.batch import Batch
from w2v_stream.events.kafka.client import POLL_SECONDS
from w2v_stream.events.kafka.reader import BATCH_RECORDS, Records
from w2v_stream.learning.model import Model
from w2v_stream.runtime.catalogues import Update
from w2v_stream.runtime.dead_letters import DeadLetters
from w2v_stream.runtime.feeds import Reading
from w2v_stream.runtime.kafka_feed import KafkaFeed
from w2v_stream.runtime.settings import KafkaSettings, Settings
from w2v_stream.storage.state import Progress

CATALOGUER = 0  # every learner follows the catalogues' topics, and this one does so for the keeper too
_SHORTEST_WAIT = 0.005


class Quota(NamedTuple):
    events: int
    may_wait: bool  # for records to come; not while another learner has a backlog, which would wait too


@dataclass(frozen=True)
class Read:
    batches: list[Batch]
    updates: list[Update]
    letters: list[bytes]
    progress: Progress | None
    reading: Reading
    caught_up: bool  # with the catalogues' topics


class Partitions:
    def __init__(self, settings: Settings, number: int, progress: Progress) -> None:
        self._is_cataloguer, self._seconds = number == CATALOGUER, settings.ray.round_seconds
        self._letters = _Outbox(settings.kafka, self._is_cataloguer)
        self.feed = KafkaFeed(settings, progress, (number, settings.ray.learners), self._letters)
        self._record_size = 64.0  # a record may hold many events, so this guess starts high

    def learn(self, model: Model, quota: Quota) -> Read:
        """Read and learn until the quota or the round's time is used up."""
        feed, batches, updates = self.feed, list[Batch](), list[Update]()
        room, end = quota.events, time.monotonic() + self._seconds
        while room > 0:
            most = math.ceil(room / self._record_size) if feed.caught_up else room
            before, records = room, feed.reading().records
            wait = min(end - time.monotonic(), POLL_SECONDS * quota.may_wait)
            for batch in feed.poll(min(most, BATCH_RECORDS), max(wait, _SHORTEST_WAIT)):
                if isinstance(batch, Update):
                    batch.apply_what_fits(model)
                    updates += [batch] * self._is_cataloguer
                else:
                    model.learn(batch)
                    batches.append(batch)
                    room -= len(batch)
            if records := feed.reading().records - records:
                self._record_size = max(1, (before - room) / records)
            if time.monotonic() >= end or not (records or quota.may_wait):
                break
        return Read(batches, updates, self._letters.take(), feed.progress(), feed.reading(), feed.caught_up)


class _Outbox(DeadLetters):
    """Dead letters go with the round to the keeper, which makes them safe before its checkpoint passes them."""

    def __init__(self, kafka: KafkaSettings, is_cataloguer: bool) -> None:
        self._letters, self._topics = list[bytes](), {*kafka.topics, *(kafka.catalogues if is_cataloguer else ())}
        super().__init__(kafka)

    def add(self, topic: str, records: Records, at: int, reason: str, detail: str) -> None:
        if topic in self._topics:
            super().add(topic, records, at, reason, detail)

    def put(self, letter: bytes) -> None:
        self._letters.append(letter)

    def take(self) -> list[bytes]:
        letters, self._letters = self._letters, []
        return letters

    def collect(self) -> Iterator[Metric]:
        return iter(())
