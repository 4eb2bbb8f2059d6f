"""The little that the reader and the writer ask of a Kafka client. Every policy is theirs, not the client's."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from w2v_stream.errors import W2VError

CLIENT_ID = "w2v-stream"
POLL_SECONDS = 0.2
REQUEST_SECONDS = 3
DISCOVERY_SECONDS = 5
WRITE_SECONDS = 10
WRITE_BATCH_BYTES = 256 * 1024

Partition = tuple[str, int]
Record = tuple[bytes | None, bytes]  # a key and a value


class KafkaError(W2VError):
    """A request that failed."""

    def __init__(self, cause: object, *, passing: bool = False) -> None:
        super().__init__(f"cannot use Kafka: {cause}")
        self.passing = passing  # whether trying again may help


class LostPlaceError(Exception):
    """Partitions that are not read until they are assigned anew, since their next offsets may not exist."""

    def __init__(self, truncated_at: dict[Partition, int | None]) -> None:
        self.truncated_at = truncated_at  # where a new leader's log parts from what was read, if that is the cause


class Run(NamedTuple):
    """Successive records of one partition; at least one."""

    partition: Partition
    offsets: Sequence[int]
    values: list[bytes | None]
    keys: list[bytes | None]  # only if asked for
    stamps: Iterable[int]  # their timestamps in epoch milliseconds, which cost nothing unless they are read


class Consumer(Protocol):
    """Reads committed records. It never joins its group, commits or resets an offset by itself."""

    def partitions(self, topic: str) -> Collection[int]:
        """No partitions if the topic does not exist, or may not be read."""

    def assign(self, offsets: dict[Partition, int]) -> None:
        """Read these partitions and no others, from these offsets on."""

    def fetch(self, most: int, wait: float, keyed: Collection[str]) -> Iterator[Run]:
        """Up to `most` records, with keys for the `keyed` topics. It waits only while there are none."""

    def oldest(self, partitions: Collection[Partition]) -> dict[Partition, int]: ...

    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]: ...

    def highwater(self, partition: Partition) -> int:
        """The end that the last fetch told of."""

    def position(self, partition: Partition) -> int:
        """Past the markers and aborted records of transactions too, which `fetch` never shows. 0 if unknown."""

    def commit(self, offsets: dict[Partition, int]) -> None: ...

    def close(self) -> None: ...


class Producer(Protocol):
    """Idempotent, and places a key as the Java client does."""

    def send(self, topic: str, records: Sequence[Record]) -> None:
        """Returns once every in-sync replica has them all, or raises after about WRITE_SECONDS."""

    def close(self) -> None: ...


class Client(Protocol):
    """A module. Its classes take the `Brokers`, and a group or a codec."""

    Consumer: Callable[[Any, str], Consumer]
    Producer: Callable[[Any, str | None], Producer]


def offsets_of(records: Sequence[Any], offset: Callable[[Any], Any]) -> Sequence[int]:
    """Only compaction and transactions leave gaps, so mostly the two ends tell all."""
    whole = range(offset(records[0]), offset(records[-1]) + 1)
    return whole if len(whole) == len(records) else list(map(offset, records))
