"""Topics of events and of attributes, as a learner's feed."""

import logging
import time
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace
from prometheus_client import Metric

from w2v_stream.events.batch import Batch, Events, Role
from w2v_stream.events.kafka.client import POLL_SECONDS
from w2v_stream.events.kafka.reader import BATCH_RECORDS, Records, TopicReader
from w2v_stream.events.records import RecordDecoder
from w2v_stream.runtime.catalogues import CatalogueTopics, Update
from w2v_stream.runtime.dead_letters import DeadLetters
from w2v_stream.runtime.feeds import Reading, left_out_metric
from w2v_stream.runtime.metrics import counter, gauge
from w2v_stream.runtime.settings import Settings
from w2v_stream.runtime.skipping import after_history, ahead, unskipped
from w2v_stream.storage.state import Progress

log = logging.getLogger(__name__)

_RECENT_RECORDS = 1000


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

    def __init__(
        self,
        settings: Settings,
        progress: Progress,
        share: tuple[int, int] = (0, 1),
        letters: DeadLetters | None = None,
        *,
        paused: bool = False,
    ) -> None:
        kafka = settings.kafka
        group, stop = kafka.group or f"w2v-stream-{settings.name}", kafka.on_expired == "stop"
        self._reader = TopicReader(
            kafka,
            kafka.topics,
            group,
            progress.offsets,
            landmarks=progress.landmarks,
            stop_on_expired=stop,
            compacted=list(kafka.catalogues),
            share=share,
            paused=paused,
            stamped=bool(progress.skips) or progress.history_end is not None,
        )
        self._letters = letters or DeadLetters(kafka)
        self._catalogues = CatalogueTopics(kafka.catalogues, settings.columns, self._letters)
        self._decoders = {topic: RecordDecoder(settings.columns) for topic in kafka.topics}
        self._shares = {topic: RejectShare() for topic in kafka.topics}
        self._max_share = kafka.max_reject_share
        self._progress = progress
        self._held: dict[str, bool] = {}  # topic: whether any of its events were learnt past the held offsets
        self._records = self._skipped = 0
        self._rejects: Counter[str] = Counter()
        self._left_out: Counter[str] = Counter()

    @property
    def caught_up(self) -> bool:
        return self._reader.caught_up

    def poll(self, most: int = BATCH_RECORDS, wait: float | None = None) -> list[Batch | Update]:
        if self._letters.is_full:  # reading on would lose some
            time.sleep(POLL_SECONDS)
            return []
        catalogues, starting, batches = self._catalogues, not self._reader.caught_up, []
        for topic, records in self._reader.poll(most, wait).items():
            if topic in catalogues.topics:
                catalogues.add(topic, records)
            else:
                wanted = unskipped(records, topic, self._progress.skips)
                self._records, self._skipped = self._records + len(records), self._skipped + len(records) - len(wanted)
                batches += self._decode(topic, wanted) if wanted else []
        updates = catalogues.take(at_once=starting and self._reader.caught_up)
        held = {*self._held, *(catalogues.topics if catalogues.waiting else ())}
        offsets, landmarks = dict(self._progress.offsets), dict(self._progress.landmarks)
        read, seen = self._reader.offsets(), self._reader.landmarks()
        for topic in read.keys() - held:
            offsets[topic], landmarks[topic] = read[topic], seen.get(topic, {})
        skips = ahead(self._progress.skips, offsets)
        self._progress = replace(self._progress, offsets=offsets, landmarks=landmarks, skips=skips)
        return [*updates, *batches]

    def progress(self) -> Progress | None:
        return None if any(self._held.values()) else self._progress

    def flush(self) -> None:
        self._letters.flush()

    def commit(self, progress: Progress) -> None:
        self._reader.commit(progress.offsets)

    def close(self) -> None:
        self._reader.close()
        self._letters.close()

    def reading(self) -> Reading:
        reader = self._reader
        problems = [*reader.problems(), *filter(None, [self._letters.job.complaint])]
        problems += [f"Nearly all of {topic} is rejected: are the columns right?" for topic in list(self._held)]
        lag = sum(dict(reader.lag).values()) if reader.connected else None
        return Reading(self._records, sum(dict(self._rejects).values()), lag, problems)

    def collect(self) -> Iterator[Metric]:
        reader, held = self._reader, {topic: topic in self._held for topic in self._decoders}
        yield counter("records", "Kafka records read by this process", self._records)
        yield counter("skipped_records", "Those of them that a rollback had it skip", self._skipped)
        yield counter("rejects", "Records and events that could not be read", dict(self._rejects), "reason")
        yield left_out_metric(self._left_out)
        yield from self._letters.collect()
        yield from self._catalogues.collect()
        yield gauge("catalogue_caught_up", "0 while events wait for the catalogue's topics", reader.caught_up)
        yield gauge("kafka_up", "1 while the brokers answer", reader.connected)
        yield gauge("kafka_missing_topics", "Topics that do not exist or may not be read", len(reader.missing))
        yield gauge("kafka_lag_records", "Offsets not read yet", dict(reader.lag), "topic", "partition")
        yield gauge("kafka_offsets_held", "1 while nearly all of a topic's records are rejected", held, "topic")
        yield counter("kafka_expired_offsets", "Offsets that were deleted before they were read", reader.expired)
        yield counter("kafka_rewinds", "Times that a partition was truncated or replaced", reader.rewinds)
        yield counter("kafka_commit_failures", "Offset commits that failed", reader.failed_commits)

    def _decode(self, topic: str, records: Records) -> list[Batch]:
        decoded = self._decoders[topic].decode(records.values)
        self._left_out.update(decoded.left_out)
        self._rejects.update(reject.reason for reject in decoded.rejects)
        for reject in decoded.rejects:
            self._letters.add(topic, records, reject.index, reject.reason, reject.detail)
        for reject in {reject.reason: reject for reject in decoded.rejects}.values():
            partition, offset = records.partitions[reject.index], records.offsets[reject.index]
            fields = {"topic": topic, "partition": partition, "offset": offset, "reason": reject.reason}
            where = f"{topic}[{partition}] offset {offset}"
            log.warning("skipped %s: %s: %.300r", where, reject.reason, reject.detail, extra={"fields": fields})

        batches = [batch for batch in decoded.batches if len(batch)]
        rejected = len({reject.index for reject in decoded.rejects})
        # Searches and ignored events need no item, so they pass under a wrong mapping and must not thin the share.
        with_items = sum(map(_item_events, batches)) + decoded.left_out["short"]
        share = self._shares[topic].add(min(len(records), rejected + with_items), rejected)
        if (end := self._progress.history_end) is not None:
            read, batches = batches, after_history(batches, end, records, self._decoders[topic])
            self._left_out["history"] += sum(map(len, read)) - sum(map(len, batches))
        if share > self._max_share:
            self._held[topic] = self._held.get(topic, False) or bool(batches)
            log.error("%.0f%% of %s is rejected, so its offsets are held: are the columns right?", 100 * share, topic)
        elif self._held.pop(topic, None) is not None:
            log.info("%s is readable again", topic)
        return batches


def _item_events(batch: Batch) -> int:
    roles = batch.roles if isinstance(batch, Events) else None
    return len(batch) if roles is None else int((roles != Role.QUERY.value).sum())
