"""`w2v-stream rollback`"""

import logging
import multiprocessing
import re
import time
from contextlib import closing
from multiprocessing.pool import ThreadPool

from w2v_stream.cli.options import Config
from w2v_stream.cli.orders import WAIT, Folder, To, Wait, checkpoints_in, chosen, give, shown, time_of
from w2v_stream.cli.services import Kafka
from w2v_stream.errors import InputError
from w2v_stream.events.kafka.client import CLIENT_ID, KafkaError, Partition
from w2v_stream.runtime.settings import KafkaSettings, load_settings
from w2v_stream.storage.orders import Rollback
from w2v_stream.storage.state import About, Progress, Skip

log = logging.getLogger(__name__)

_BROKER_SECONDS = 30

Extents = dict[Partition, range]  # the offsets that the brokers hold


def rollback(
    folder: Folder = None,
    /,
    *,
    to: To,
    skip: list[str] | None = None,
    kafka: Kafka = None,
    wait: Wait = WAIT,
    config: Config = None,
) -> None:
    """Go on learning from an earlier checkpoint, without the bad events. The state that is left is kept.

    Args:
        skip: Records not to learn: by their timestamps, as FROM..UNTIL, or by their offsets, as
            TOPIC:PARTITION:FIRST..LAST. An end that is left out is now. Give it again for more, or give "none". By
            default, every record up to now is skipped.
    """
    settings = load_settings(config, folder=folder, kafka={"servers": kafka})
    now, target = checkpoints_in(settings.folder)[0].about.progress, chosen(settings.folder, to)
    if now.topics:
        try:
            with ThreadPool(1) as pool:  # whose thread may be left behind: kafka-python waits for a broker for ever
                extents = pool.apply_async(_extents, (settings.kafka, now)).get(_BROKER_SECONDS)
        except multiprocessing.TimeoutError:
            raise KafkaError("the brokers do not answer") from None
        order = Rollback(target.number, _skips(skip, extents, target.about))
        if skip:
            _warn_of_expired(extents, target.about.progress)
    elif skip in (None, ["none"]):
        order = Rollback(target.number, rereads_files=bool(skip))
    else:
        raise InputError("this model reads no topic: leave --skip out to skip all that was read, or give --skip none")
    give(settings.folder, wait, rollback=order)
    print("To undo it, roll back with --skip none to the checkpoint that `status` shows as left.")


def _extents(kafka: KafkaSettings, now: Progress) -> Extents:
    """Asked here and not by the learner, so that "now" is the same however late that obeys."""
    with closing(kafka.load_client().Consumer(kafka, CLIENT_ID)) as consumer:
        partitions = [(topic, number) for topic in now.topics for number in consumer.partitions(topic)]
        oldest, ends = consumer.oldest(partitions), consumer.ends(partitions)
    for topic in now.topics:
        if any(ends.get((topic, number), -1) < offset for number, offset in now.offsets.get(topic, {}).items()):
            raise InputError(f"these brokers hold less of {topic} than the learner has read: are they the right ones?")
    return {partition: range(oldest[partition], ends[partition]) for partition in partitions}


def _skips(texts: list[str] | None, extents: Extents, target: About) -> list[Skip]:
    if not texts:
        count = sum(len(held[max(0, _next(target.progress, p) - held.start) :]) for p, held in extents.items())
        print(f"Skipping all {count:,} records from there up to now.")
        return [Skip(*partition, 0, held.stop) for partition, held in extents.items()]
    return [] if texts == ["none"] else [skip for text in texts for skip in _range(text, extents, target)]


def _range(text: str, extents: Extents, target: About) -> list[Skip]:
    if offsets := re.fullmatch(r"([\w.-]+):(\d{1,9}):(\d{1,18})\.\.(\d{0,18})", text):
        if (partition := (offsets[1], int(offsets[2]))) in extents:
            start, end = int(offsets[3]), extents[partition].stop
            if not start < (stop := int(offsets[4]) + 1 if offsets[4] else end) <= end:
                raise InputError(f"{text} is no range of that partition, whose last offset is {end - 1}")
            if start < _next(target.progress, partition):
                log.warning("the checkpoint has already learnt a part of %s", text)
            print(f"Skipping offsets {start} to {stop - 1} of {offsets[1]}[{offsets[2]}].")
            return [Skip(*partition, start, stop)]
        if not offsets[1].isdecimal():  # else it is a time with seconds
            raise InputError(f"{text} names no partition that the learner reads events from")
    first, dots, last = text.partition("..")
    if not (first and dots):
        raise InputError(f"--skip takes FROM..UNTIL, TOPIC:PARTITION:FIRST..LAST or none, not {text!r}")
    since, until = time_of(first), time_of(last) if last else time.time()
    if not since < until <= time.time():
        raise InputError(f"{shown(since)} to {shown(until)} is no stretch of the past")
    if since < target.taken_at:
        log.warning("the checkpoint may already have learnt a part of %s", text)
    print(f"Skipping the records from {shown(since)} until {shown(until)}.")
    times = round(since * 1000), round(until * 1000)
    return [Skip(*partition, 0, held.stop, times) for partition, held in extents.items()]


def _warn_of_expired(extents: Extents, then: Progress) -> None:
    if lost := sum(max(0, held.start - _next(then, partition, held.start)) for partition, held in extents.items()):
        log.warning("%s records after that checkpoint have expired, and cannot be learnt again", f"{lost:,}")


def _next(progress: Progress, partition: Partition, unread: int = 0) -> int:
    return progress.offsets.get(partition[0], {}).get(partition[1], unread)
