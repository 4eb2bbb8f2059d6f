"""Events into a topic."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec
import pyarrow as pa

from w2v_stream.events.kafka.brokers import Brokers

_RECORDS_PER_FLUSH = 10_000


class EventWriter:
    """Writes one JSON record an event, keyed by session, so that a session's events stay in order."""

    def __init__(self, brokers: Brokers, topic: str, codec: str | None = "lz4") -> None:
        self._topic, self._producer = topic, brokers.load_client().Producer(brokers, codec)

    def write(self, events: pa.Table) -> None:
        """Send a table with the canonical columns, and return once the brokers have all of it."""
        for batch in events.to_batches(_RECORDS_PER_FLUSH):
            self.send(self._topic, ((event["session_id"], event) for event in batch.to_pylist()))

    def send(self, topic: str, records: Iterable[tuple[str | None, Any]]) -> None:
        """Send pairs of a key and a JSON value, and return once the brokers have them all."""
        encoded = ((None if key is None else key.encode(), msgspec.json.encode(value)) for key, value in records)
        while some := list(islice(encoded, _RECORDS_PER_FLUSH)):
            self._producer.send(topic, some)

    def close(self) -> None:
        self._producer.close()
