"""The keeper's feed for files. It reads them itself, in time order, and each learner takes its sessions from that."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from prometheus_client import Metric

from w2v_stream.distributed.keeper import round_size
from w2v_stream.distributed.member import Work, learners_of
from w2v_stream.distributed.team import Team
from w2v_stream.events.batch import Events
from w2v_stream.events.kafka.client import POLL_SECONDS
from w2v_stream.runtime.feeds import FileFeed, Reading, Turn
from w2v_stream.storage.state import Progress

Portion = tuple[list[Events], Progress | None]  # events, and where to go on after them


def rounds_of(polls: Iterable[Portion], learnt: int, learners: int) -> Iterator[Portion]:
    """Gather polls into rounds, or cut them where they are too large. An empty poll ends a round."""
    batches = list[Events]()
    for polled, progress in polls:
        batches += polled
        while batches and sum(map(len, batches)) >= 2 * (size := round_size(learnt, learners)):
            part = list[Events]()
            while (room := size - sum(map(len, part))) > 0:
                part.append(batches[0][:room])
                batches[:1] = filter(len, [batches[0][room:]])
            learnt += size
            yield part, None
        if not polled or sum(map(len, batches)) >= round_size(learnt, learners):
            learnt += sum(map(len, batches))
            yield batches, progress
            batches = []
    if batches:
        yield batches, None


class Dealer:
    """While a learner is lost, the keeper learns its sessions itself."""

    def __init__(self, team: Team, polls: Iterable[Portion], progress: Progress) -> None:
        self.progress: Progress | None = progress
        self._team, self._coming = team, rounds_of(polls, team.keeper.model.events, team.size)
        self._dealt: deque[Portion] = deque([([], progress)] * 2)
        self._has_begun = self._has_dealt_all = False

    @property
    def is_done(self) -> bool:
        return self._has_dealt_all and not any(batches for batches, _ in self._dealt)

    def poll(self) -> list[Turn]:
        self._has_begun = self._has_begun or all(map(self._team.is_prepared, range(self._team.size)))
        if not self._has_begun:
            self._team.warn()
            time.sleep(POLL_SECONDS)
        if not self._has_begun or (works := self._team.receive()) is None:
            return []
        (batches, self.progress), coming = self._dealt.popleft(), next(self._coming, None)
        self._has_dealt_all = coming is None
        self._dealt.append(coming or ([], None))
        return [partial(self._turn, batches, works, self._dealt[-1][0])]

    def _turn(self, batches: list[Events], works: dict[int, Work], coming: list[Events]) -> None:
        team = self._team
        if len(works) < team.size:
            are_learnt = [np.isin(learners_of(events, team.size), list(works)) for events in batches]
            for events, is_learnt in zip(batches, are_learnt, strict=True):
                team.keeper.model.learn(events[~is_learnt])
            batches = [events[is_learnt] for events, is_learnt in zip(batches, are_learnt, strict=True)]
        team.turn(batches, works.values(), coming, Progress(), range(team.size))


class FileRounds:
    def __init__(self, team: Team, files: FileFeed) -> None:
        self._team, self._files = team, files
        self._dealer = Dealer(team, iter(lambda: (files.poll(), files.progress()), None), files.progress())

    def poll(self) -> list[Turn]:
        return self._dealer.poll()

    def progress(self) -> Progress | None:
        return self._dealer.progress

    def flush(self) -> None:
        """Nothing is held back."""

    def commit(self, progress: Progress) -> None:
        """Files keep no record of their readers."""

    def close(self) -> None:
        self._team.close()
        self._files.close()

    def reading(self) -> Reading:
        return self._files.reading()._replace(problems=self._team.problems())

    def collect(self) -> Iterator[Metric]:
        for metric in self._files.collect():
            if metric.name == "w2v_files_finished" and self.progress() != self._files.progress():  # read, not learnt
                metric.samples[0] = metric.samples[0]._replace(value=0)
            yield metric
        yield from self._team.collect()
