"""Rejected records, kept in a topic or a file."""

import threading
from collections import deque
from collections.abc import Iterator

import msgspec
from prometheus_client import Metric

from w2v_stream.events.kafka.client import KafkaError, Producer
from w2v_stream.events.kafka.reader import Records
from w2v_stream.runtime.metrics import counter, gauge
from w2v_stream.runtime.periodic import Periodic
from w2v_stream.runtime.settings import KafkaSettings
from w2v_stream.storage.lines import append_lines

MOST_WAITING_BYTES = 32 << 20
_TOPIC_VALUE_BYTES = 512 << 10  # in Base64, it still fits a broker's default limit
_TOPIC_KEY_BYTES = 64 << 10
_WRITE_BYTES, _WRITE_LETTERS = 1 << 20, 10_000


class Letter(msgspec.Struct):
    topic: str
    partition: int
    offset: int
    reason: str
    detail: str
    size: int  # of the whole value
    key: bytes | None  # of the catalogues' topics only
    value: bytes | None


class DeadLetters:
    """One thread adds, and never waits for a write. Any may flush. With nowhere named for them, none is kept."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self.job = Periodic("writing dead letters", self.flush, 1, cpu_share=0.5)
        self._kafka, self._is_kept = kafka, bool(kafka.dead_letter_topic or kafka.dead_letter_file)
        self._waiting: deque[bytes] = deque()
        self._added_bytes = self._written_bytes = self._written = 0
        self._writing = threading.Lock()
        self._producer: Producer | None = None
        self.job.start()

    @property
    def is_full(self) -> bool:
        return self._added_bytes - self._written_bytes > MOST_WAITING_BYTES

    def add(self, topic: str, records: Records, at: int, reason: str, detail: str) -> None:
        if not self._is_kept:
            return
        key, value = records.keys[at] if records.keys else None, records.values[at]
        size = len(value or b"")
        if self._kafka.dead_letter_topic:
            key, value = key and key[:_TOPIC_KEY_BYTES], value and value[:_TOPIC_VALUE_BYTES]
        detail = detail[:300].encode(errors="replace").decode()
        letter = Letter(topic, records.partitions[at], records.offsets[at], reason, detail, size, key, value)
        self.put(msgspec.json.encode(letter))

    def put(self, letter: bytes) -> None:
        self._waiting.append(letter)
        self._added_bytes += len(letter)

    def flush(self) -> None:
        """Returns once all that were added before the call are safe."""
        with self._writing:
            target = self._added_bytes
            while self._written_bytes < target:
                letters, size = list[bytes](), 0
                while self._waiting and size < _WRITE_BYTES and len(letters) < _WRITE_LETTERS:
                    letters.append(self._waiting.popleft())
                    size += len(letters[-1])
                try:
                    self._write(letters)
                except BaseException:
                    self._waiting.extendleft(reversed(letters))
                    raise
                self._written, self._written_bytes = self._written + len(letters), self._written_bytes + size

    def close(self) -> None:
        self.job.stop()
        self._disconnect()

    def collect(self) -> Iterator[Metric]:
        yield counter("dead_letters", "Rejected records that this process has written", self._written)
        yield gauge("dead_letters_waiting", "Rejected records that are not written yet", len(self._waiting))
        yield gauge("dead_letters_up", "1 unless the last attempt to write them failed", self.job.problem is None)

    def _write(self, letters: list[bytes]) -> None:
        kafka = self._kafka
        if kafka.dead_letter_file:
            append_lines(kafka.dead_letter_file, letters, kafka.dead_letter_bytes // 2)
        elif kafka.dead_letter_topic:
            try:
                self._producer = self._producer or kafka.load_client().Producer(kafka, "lz4")
                self._producer.send(kafka.dead_letter_topic, [(None, letter) for letter in letters])
            except KafkaError:
                self._disconnect()  # or what it still holds would pile up with each attempt
                raise

    def _disconnect(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()
