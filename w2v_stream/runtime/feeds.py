"""What a learner reads, Kafka or files, behind one interface."""

import hashlib
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec.structs import replace
from prometheus_client import Metric

from w2v_stream.errors import InputError
from w2v_stream.events.batch import Batch, Events, Role
from w2v_stream.events.files import EventFiles
from w2v_stream.events.kafka.reader import Records, TopicReader
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.records import RecordDecoder
from w2v_stream.events.roles import to_learn
from w2v_stream.runtime.catalogues import CatalogueTopics, Update
from w2v_stream.runtime.metrics import counter, gauge
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.state import Progress, Replay

log = logging.getLogger(__name__)

_RECENT_RECORDS = 1000


class Reading(NamedTuple):
    """How a feed is doing."""

    records: int = 0
    rejects: int = 0
    lag: int | None = None
    problems: Sequence[str] = ()


class Feed(Protocol):
    """One thread calls it, apart from `reading` and `collect`."""

    def poll(self) -> Sequence[Batch | Update]:
        """The next events and changes to the catalogues, or none after a short wait."""

    def progress(self) -> Progress | None:
        """Where to go on after the events returned so far, or None while no checkpoint should be taken."""

    def commit(self, progress: Progress) -> None:
        """Hear that a checkpoint with this progress is on the disk."""

    def reading(self) -> Reading: ...

    def collect(self) -> Iterator[Metric]: ...

    def close(self) -> None: ...


class RejectShare:
    """The share of a topic's recent records that were rejected."""

    def __init__(self) -> None:
        self._records = self._rejected = 0.0

    def add(self, records: int, rejected: int) -> float:
        fade = (1 - 1 / _RECENT_RECORDS) ** records
        self._records, self._rejected = self._records * fade + records, self._rejected * fade + rejected
        return self._rejected / self._records if self._records else 0


class KafkaFeed:
    """Decodes topics, and skips the records that cannot be read.

    While nearly all of a topic's records are rejected, as with a wrong mapping, its offsets stay where that began, so a
    restart with better settings reads them again. Should a few be learnt meanwhile, those offsets no longer match the
    model, and checkpoints wait as well. Both go on by themselves once good records return.
    """

    def __init__(self, settings: Settings, progress: Progress) -> None:
        kafka = settings.kafka
        group, stop = kafka.group or f"w2v-stream-{settings.name}", kafka.on_expired == "stop"
        self._reader = TopicReader(
            kafka, kafka.topics, group, progress.offsets, stop_on_expired=stop, compacted=list(kafka.catalogues)
        )
        self._catalogues = CatalogueTopics(kafka.catalogues, settings.columns)
        self._decoders = {topic: RecordDecoder(settings.columns) for topic in kafka.topics}
        self._shares = {topic: RejectShare() for topic in kafka.topics}
        self._max_share = kafka.max_reject_share
        self._progress = progress
        self._held: dict[str, bool] = {}  # topic: whether any of its events were learnt past the held offsets
        self._records = 0
        self._rejects: Counter[str] = Counter()
        self._left_out: Counter[str] = Counter()

    def poll(self) -> list[Batch | Update]:
        catalogues, starting, batches = self._catalogues, not self._reader.caught_up, []
        for topic, records in self._reader.poll().items():
            if topic in catalogues.topics:
                catalogues.add(topic, records)
            else:
                batches += self._decode(topic, records)
        updates = catalogues.take(at_once=starting and self._reader.caught_up)
        held = {*self._held, *(catalogues.topics if catalogues.waiting else ())}
        moved = {topic: offsets for topic, offsets in self._reader.offsets().items() if topic not in held}
        self._progress = replace(self._progress, offsets=self._progress.offsets | moved)
        return [*updates, *batches]

    def progress(self) -> Progress | None:
        return None if any(self._held.values()) else self._progress

    def commit(self, progress: Progress) -> None:
        self._reader.commit(progress.offsets)

    def close(self) -> None:
        self._reader.close()

    def reading(self) -> Reading:
        reader = self._reader
        problems = [] if reader.connected else ["Kafka's brokers do not answer, or refuse the login."]
        problems += [f"The topic {topic} does not exist, or may not be read." for topic in reader.missing]
        problems += [f"Nearly all of {topic} is rejected: are the columns right?" for topic in list(self._held)]
        lag = sum(dict(reader.lag).values()) if reader.connected else None
        return Reading(self._records, sum(dict(self._rejects).values()), lag, problems)

    def collect(self) -> Iterator[Metric]:
        reader, held = self._reader, {topic: topic in self._held for topic in self._decoders}
        yield counter("records", "Kafka records read by this process", self._records)
        yield counter("rejects", "Records and events that could not be read", dict(self._rejects), "reason")
        yield _left_out_metric(self._left_out)
        yield from self._catalogues.collect()
        yield gauge("catalogue_caught_up", "0 while events wait for the catalogue's topics", reader.caught_up)
        yield gauge("kafka_up", "1 while the brokers answer", reader.connected)
        yield gauge("kafka_lag_records", "Offsets not read yet", dict(reader.lag), "topic", "partition")
        yield gauge("kafka_offsets_held", "1 while nearly all of a topic's records are rejected", held, "topic")
        yield counter("kafka_expired_offsets", "Offsets that were deleted before they were read", reader.expired)
        yield counter("kafka_rewinds", "Times that a partition ended before the offset to read", reader.rewinds)
        yield counter("kafka_commit_failures", "Offset commits that failed", reader.failed_commits)

    def _decode(self, topic: str, records: Records) -> list[Batch]:
        decoded = self._decoders[topic].decode(records.values)
        self._records += len(records)
        self._left_out.update(decoded.left_out)
        self._rejects.update(reject.reason for reject in decoded.rejects)
        for reject in {reject.reason: reject for reject in decoded.rejects}.values():
            where = f"{topic}[{records.partitions[reject.index]}] offset {records.offsets[reject.index]}"
            log.warning("skipped %s: %s: %.300r", where, reject.reason, reject.detail)

        batches = [batch for batch in decoded.batches if len(batch)]
        rejected = len({reject.index for reject in decoded.rejects})
        # Searches and ignored events need no item, so they pass under a wrong mapping and must not thin the share.
        with_items = sum(map(_item_events, batches)) + decoded.left_out["short"]
        share = self._shares[topic].add(min(len(records), rejected + with_items), rejected)
        if share > self._max_share:
            self._held[topic] = self._held.get(topic, False) or bool(batches)
            log.error("%.0f%% of %s is rejected, so its offsets are held: are the columns right?", 100 * share, topic)
        elif self._held.pop(topic, None) is not None:
            log.info("%s is readable again", topic)
        return batches


class FileFeed:
    """Reads files once, in time order. A restart goes on where the checkpoint was, and passes over finished files."""

    def __init__(self, paths: list[Path], mapping: Mapping, progress: Progress) -> None:
        self._progress = progress
        self._finished = [replay for replay in progress.replays if replay.finished]
        self._replay = _replay_of(paths, progress.replays)
        files = [Path(path) for path in self._replay.files]
        self._batches = _skipping(EventFiles(files, mapping).as_read(), self._replay.events) if files else iter(())
        self._left_out: Counter[str] = Counter()

    def poll(self) -> list[Batch]:
        if self._replay.finished:
            time.sleep(0.2)
            return []
        batch = next(self._batches, None)
        if batch is None:
            log.info("the files are learnt; publishing until stopped")
            self._replay = replace(self._replay, finished=True)
        else:
            self._replay = replace(self._replay, events=self._replay.events + len(batch))
        if self._replay.files:
            self._progress = replace(self._progress, replays=[*self._finished, self._replay])
        return [] if batch is None else list(filter(len, [to_learn(batch, self._left_out)]))

    def progress(self) -> Progress:
        return self._progress

    def commit(self, progress: Progress) -> None:
        """Files keep no record of their readers."""

    def close(self) -> None:
        self._batches = iter(())

    def reading(self) -> Reading:
        return Reading(self._replay.events)

    def collect(self) -> Iterator[Metric]:
        yield gauge("files_finished", "1 once every event of the files is learnt", self._replay.finished)
        yield _left_out_metric(self._left_out)


def _item_events(batch: Batch) -> int:
    roles = batch.roles if isinstance(batch, Events) else None
    return len(batch) if roles is None else int((roles != Role.QUERY.value).sum())


def _left_out_metric(counts: Counter[str]) -> Metric:
    by_reason = {reason: counts[reason] for reason in ("ignored", "short")}
    return counter("left_out_events", "Events that this process read and, by their role, left out", by_reason, "reason")


def _replay_of(paths: list[Path], earlier: list[Replay]) -> Replay:
    """The given files that are still to be learnt, and how far an earlier run came with them."""
    learnt = {path: digest for replay in earlier if replay.finished for path, digest in replay.files.items()}
    files = {}
    for path in paths:
        name, digest = str(path.resolve()), digest_of(path)
        if digest in learnt.values():
            log.info("%s was learnt before", path)
        elif name in learnt:
            raise InputError(f"{path} has changed since it was learnt: give only its new events, under a new name")
        else:
            files[name] = digest
    begun = next((replay for replay in earlier if not replay.finished), None)
    if begun and list(begun.files.values()) != list(files.values()):
        raise InputError(f"the model is part-way through {', '.join(begun.files)}: give those files first, unchanged")
    return Replay(files, begun.events if begun else 0)


def digest_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _skipping(batches: Iterator[Events], count: int) -> Iterator[Events]:
    for batch in batches:
        if count < len(batch):
            yield batch[count:]
        count = max(0, count - len(batch))
