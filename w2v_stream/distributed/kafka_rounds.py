"""The keeper's feed when the learners read Kafka."""

import logging
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace
from prometheus_client import Metric

from w2v_stream.distributed.keeper import round_size
from w2v_stream.distributed.partitions import CATALOGUER, Quota, Read
from w2v_stream.distributed.splits import Splits
from w2v_stream.distributed.team import Team
from w2v_stream.errors import W2VError
from w2v_stream.events.kafka.client import POLL_SECONDS
from w2v_stream.runtime.dead_letters import DeadLetters
from w2v_stream.runtime.feeds import Lesson, Reading
from w2v_stream.runtime.metrics import counter, gauge
from w2v_stream.runtime.settings import KafkaSettings
from w2v_stream.runtime.skipping import ahead
from w2v_stream.storage.state import Progress

log = logging.getLogger(__name__)

_SPLIT = "Sessions reach several learners, whose vectors learn only pieces of them: key each record by its session."
_NOTICE_SECONDS = 60


class KafkaRounds:
    """A learner's events, steps and offsets are taken together, so a lost one goes on from its last whole round."""

    def __init__(self, team: Team, kafka: KafkaSettings, progress: Progress) -> None:
        self._team, self._progress, self._catalogues = team, progress, kafka.catalogues
        self._letters, self._splits, self._split_until = DeadLetters(kafka), Splits(), 0.0
        self._readings: dict[int, Reading] = {}
        self._held: set[int] = set()  # learners whose offsets are behind what they have learnt
        self._caught_up, self._quotas = not kafka.catalogues, [0, 0]  # of the rounds under way

    def poll(self) -> list[Lesson]:
        if self._letters.is_full:  # reading on would lose some
            time.sleep(POLL_SECONDS)
            return []
        if (works := self._team.receive()) is None:
            return []
        if lost := self._held - works.keys():
            raise W2VError(f"learner {min(lost)} was lost while its offsets were held: start again from the checkpoint")
        reads = {number: work.read for number, work in works.items() if work.read}
        for number in self._readings.keys() - reads.keys():  # records pile up behind a lost learner's last lag
            self._readings[number] = self._readings[number]._replace(lag=None)
        for number, read in reads.items():
            self._note(number, read)

        size, quota = self._team.size, self._quotas.pop(0)
        has_backlog = any(sum(map(len, read.batches)) >= quota for read in reads.values())
        self._quotas.append(round_size(self._team.keeper.model.events, size) // size)
        batches = [batch for read in reads.values() for batch in read.batches]
        may_join = range(size) if self._caught_up else [CATALOGUER]  # no event may come before the catalogues
        task = Quota(self._quotas[-1], may_wait=not has_backlog)
        turn = partial(self._team.turn, batches, works.values(), task, self._progress, may_join)
        return [*(update for read in reads.values() for update in read.updates), turn]

    def progress(self) -> Progress | None:
        return None if self._held else self._progress

    def flush(self) -> None:
        self._letters.flush()

    def commit(self, progress: Progress) -> None:
        self._team.commit(progress)

    def close(self) -> None:
        self._team.close()
        self._letters.close()

    def reading(self) -> Reading:
        readings = list(self._readings.values())
        problems = [*self._team.problems(), *(problem for reading in readings for problem in reading.problems)]
        problems += filter(None, [self._letters.job.complaint, _SPLIT * (time.monotonic() < self._split_until)])
        lags = [reading.lag for reading in readings if reading.lag is not None]
        records, rejects = sum(reading.records for reading in readings), sum(reading.rejects for reading in readings)
        lag = sum(lags) if len(lags) == self._team.size else None
        return Reading(records, rejects, lag, list(dict.fromkeys(problems)))

    def collect(self) -> Iterator[Metric]:
        yield from self._team.collect(of_absent=[gauge("kafka_up", "1 while the brokers answer", 0)])
        yield from self._letters.collect()
        yield counter("ray_sampled_sessions", "Sessions that were followed across learners", self._splits.sessions)
        yield counter("ray_session_moves", "Times that one of those went on at another learner", self._splits.moves)

    def _note(self, number: int, read: Read) -> None:
        self._readings[number] = read.reading
        self._caught_up |= read.caught_up
        for letter in read.letters:
            self._letters.put(letter)
        if read.progress is None:
            self._held.add(number)
        else:
            self._held.discard(number)
            offsets = self._joined(self._progress.offsets, read.progress.offsets, number)
            landmarks = self._joined(self._progress.landmarks, read.progress.landmarks, number)
            skips = ahead(self._progress.skips, offsets)
            self._progress = replace(self._progress, offsets=offsets, landmarks=landmarks, skips=skips)
        moves = self._splits.moves
        for batch in read.batches:
            self._splits.add(batch, number)
        if self._splits.moves > moves:
            if time.monotonic() > self._split_until:
                log.warning(_SPLIT)
            self._split_until = time.monotonic() + _NOTICE_SECONDS

    def _joined(self, known: dict[str, Any], told: dict[str, Any], number: int) -> dict[str, Any]:
        """By topic and partition: what a learner tells of its own, and what is known of the others."""

        def part(places: dict[str, Any], topic: str, own: bool) -> dict[int, Any]:
            owner = {n: CATALOGUER if topic in self._catalogues else n % self._team.size for n in places.get(topic, {})}
            return {n: places[topic][n] for n in owner if (owner[n] == number) == own}

        return {topic: part(known, topic, own=False) | part(told, topic, own=True) for topic in known | told}
