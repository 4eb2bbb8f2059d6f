"""Where reading goes on in each partition, and how to tell that it is still the same log."""

import zlib
from itertools import islice
from typing import TypeVar

from w2v_stream.events.kafka.client import Partition, Run

T = TypeVar("T")

Landmark = tuple[int, int]  # the offset of the last record that was read, and the CRC-32 of its value
Offsets = dict[str, dict[int, int]]  # topic: partition: the next offset to read
Landmarks = dict[str, dict[int, Landmark]]


class Places:
    """An offset alone says nothing once a topic is recreated. So reading starts one record early, to compare it."""

    def __init__(self, offsets: Offsets, landmarks: Landmarks) -> None:
        self.next, self.landmarks = _flat(offsets), _flat(landmarks)

    def start(self, partition: Partition) -> int:
        return self.landmarks[partition][0] if partition in self.landmarks else self.next[partition]

    def move(self, partition: Partition, offset: int) -> None:
        self.next[partition] = offset
        self.landmarks.pop(partition, None)

    def advance(self, run: Run) -> Run | None:
        """The run's new records, perhaps none; or None if it comes from another log than the one that was read."""
        partition, offsets, values, keys, stamps = run
        is_read_again = offsets[0] < self.next[partition]  # compaction may have removed the landmark
        if is_read_again:
            if _landmark(run, 0) != self.landmarks.get(partition):
                return None
            run = Run(partition, offsets[1:], values[1:], keys[1:], islice(stamps, 1, None))
        if run.values:
            self.next[partition], self.landmarks[partition] = offsets[-1] + 1, _landmark(run, -1)
        return run


def by_topic(flat: dict[Partition, T]) -> dict[str, dict[int, T]]:
    nested: dict[str, dict[int, T]] = {}
    for (topic, number), value in flat.items():
        nested.setdefault(topic, {})[number] = value
    return nested


def _flat(nested: dict[str, dict[int, T]]) -> dict[Partition, T]:
    return {(topic, number): value for topic, known in nested.items() for number, value in known.items()}


def _landmark(run: Run, at: int) -> Landmark:
    return run.offsets[at], zlib.crc32(run.values[at] or b"")
