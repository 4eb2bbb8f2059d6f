"""Traffic whose every prefix can be checked, and the check."""

import json
from collections import Counter
from itertools import count

import numpy as np
from confluent_kafka import Producer

from tests.support import eventually


class Shop:
    """Each record is a session of two items, `left-N` and `right-N`, so a whole generation counts them equally."""

    def __init__(self, kafka):
        self.topic, self.counts, self.rejected = kafka.topics[0], Counter(), {}
        self._sessions, self._random = count(), np.random.default_rng(0)
        options = {"bootstrap.servers": ",".join(kafka.servers), "compression.type": "lz4", "log_level": 0}
        self._options = options | {"enable.idempotence": True}

    @property
    def events(self):
        return self.counts.total()

    def sessions(self, number, pairs=100):
        """Records that count from now on."""
        records = []
        for pair in self._random.integers(pairs, size=number):
            items, session = [f"left-{pair}", f"right-{pair}"], next(self._sessions)
            records.append(json.dumps([{"session_id": session, "item_id": item} for item in items]).encode())
            self.counts.update(items)
        return records

    def sell(self, number, pairs=100, partitions=(0, 1, 2, 3)):
        return self.send(self.sessions(number, pairs), partitions)

    def garble(self, *values):
        for partition, offset, value in self.send(values, (0, 1, 2, 3)):
            self.rejected[partition, offset] = value

    def send(self, records, partitions):
        """Deal them out in turn, and say where each went."""
        producer, outcomes = Producer(self._options), []
        producer.list_topics(self.topic)
        for at, record in enumerate(records):
            partition = partitions[at % len(partitions)]
            producer.produce(self.topic, record, partition=partition, on_delivery=lambda *both: outcomes.append(both))
        producer.flush()
        producer.close()
        assert not any(error for error, _ in outcomes)
        return [(message.partition(), message.offset(), message.value()) for _, message in outcomes]

    def await_in(self, client):
        """Wait until a client has all that was sold, and no more."""
        eventually(lambda: whole_counts(client) == self.counts)


def whole_counts(client):
    """The counts of the client's generation, which must be whole."""
    with client.pinned():
        counts, vectors, events = (
            dict(zip(client.ids, client.counts.tolist(), strict=True)),
            client.vectors,
            client.events,
        )
    assert sum(counts.values()) == events
    assert all(counts.get(item.replace("left", "right")) == number for item, number in counts.items())
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=0.01)
    return counts
