"""What a learner reads from Kafka and must not learn: what a rollback skips, and what its history already holds."""

from collections.abc import Iterable

import numpy as np

from w2v_stream.events.batch import NO_TIME, Batch, Events
from w2v_stream.events.kafka.places import Offsets
from w2v_stream.events.kafka.reader import Records
from w2v_stream.events.records import RecordDecoder
from w2v_stream.native.arrays import Longs
from w2v_stream.storage.state import Skip


def ahead(skips: Iterable[Skip], offsets: Offsets) -> list[Skip]:
    """Those that are passed are forgotten, since a recreated topic has the same offsets again."""
    return [skip for skip in skips if offsets.get(skip.topic, {}).get(skip.partition, 0) < skip.stop]


def unskipped(records: Records, topic: str, skips: Iterable[Skip]) -> Records:
    if not (own := [skip for skip in skips if skip.topic == topic]):
        return records
    partitions, offsets, kept = np.array(records.partitions), np.array(records.offsets), np.ones(len(records), np.bool_)
    for skip in own:
        is_skipped = (partitions == skip.partition) & (offsets >= skip.start) & (offsets < skip.stop)
        if skip.times:
            is_skipped &= (records.stamps >= skip.times[0]) & (records.stamps < skip.times[1])
        kept &= ~is_skipped
    return records if kept.all() else records.where(kept)


def after_history(batches: list[Batch], end: int, records: Records, decoder: RecordDecoder) -> list[Batch]:
    """The events of these records that are later than `end`. One without a time has its record's timestamp."""
    if all(_times(batch).min() > end for batch in batches):
        return batches
    old = list[Batch]()
    if any(_times(batch).min() == NO_TIME for batch in batches) and (is_old := records.stamps <= end).any():
        old, batches = (decoder.decode(records.where(part).values).batches for part in (is_old, ~is_old))
    later = [batch[_times(batch) > end] for batch in old]
    later += [batch[(_times(batch) > end) | (_times(batch) == NO_TIME)] for batch in batches]
    return list(filter(len, later))


def _times(batch: Batch) -> Longs:
    return batch.times if isinstance(batch, Events) else np.full(len(batch), NO_TIME)
