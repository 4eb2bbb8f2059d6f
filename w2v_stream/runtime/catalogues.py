"""How changes to the catalogues of items and of users reach a learner's model."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import Metric

from w2v_stream.errors import InputError
from w2v_stream.events.change_records import decode_changes
from w2v_stream.events.changes import Changes, Key, NoRoomError, joined
from w2v_stream.events.kafka.reader import Records
from w2v_stream.events.mapping import Mapping
from w2v_stream.learning.model import Model
from w2v_stream.runtime.dead_letters import DeadLetters
from w2v_stream.runtime.metrics import counter

log = logging.getLogger(__name__)

_GATHER_SECONDS = 1  # an update may cost a pass over the catalogue


@dataclass(frozen=True)
class Update:
    key: Key
    changes: Changes

    def apply(self, model: Model) -> None:
        (model.update_items if self.key == "item" else model.update_users)(self.changes)

    def apply_what_fits(self, model: Model) -> int:
        """A stream cannot be refused, so changes past a limit are skipped. Returns how many."""
        try:
            self.apply(model)
        except NoRoomError as error:
            log.error("skipped %d changes to %ss: %s", error.excess.sum(), self.key, error)
            return int(error.excess.sum()) + Update(self.key, self.changes[~error.excess]).apply_what_fits(model)
        try:
            model.check_attributes()
        except InputError as error:
            log.error("%s", error)  # a later change may still bring the attribute
        return 0


class CatalogueTopics:
    """Gathers the changes of compacted topics. Their offsets may move only while none are `waiting`."""

    def __init__(self, topics: dict[str, Key], mapping: Mapping, letters: DeadLetters) -> None:
        self.topics, self._mapping, self._letters = topics, mapping, letters
        self.waiting: dict[Key, list[Changes]] = {}
        self._due = 0.0
        self._records = Counter(dict.fromkeys(topics.values(), 0))
        self._rejects = self._records.copy()

    def add(self, topic: str, records: Records) -> None:
        key = self.topics[topic]
        changes, skipped = decode_changes(records.keys, records.values, self._mapping, key)
        self._records[key] += len(records)
        self._rejects[key] += len(skipped)
        for at, reason in skipped.items():
            self._letters.add(topic, records, at, "bad_attributes", reason)
        for at, reason in list(skipped.items())[:3]:
            log.warning("skipped %s[%d] offset %d: %.300r", topic, records.partitions[at], records.offsets[at], reason)
        if len(changes):
            self.waiting.setdefault(key, []).append(changes)

    def take(self, at_once: bool) -> list[Update]:
        if not self.waiting or not (at_once or time.monotonic() >= self._due):
            return []
        taken, self.waiting, self._due = self.waiting, {}, time.monotonic() + _GATHER_SECONDS
        return [Update(key, joined(parts)) for key, parts in taken.items()]

    def collect(self) -> Iterator[Metric]:
        yield counter("catalogue_records", "Records of attributes read by this process", dict(self._records), "kind")
        yield counter("catalogue_rejects", "Records of attributes that could not be read", dict(self._rejects), "kind")
