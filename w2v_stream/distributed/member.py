"""A learner, as Ray runs it: one call a round."""

import os
import socket
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from prometheus_client import Metric

from w2v_stream.distributed.keeper import warm_up
from w2v_stream.distributed.partitions import Partitions, Quota, Read
from w2v_stream.distributed.share import News, Share, Steps
from w2v_stream.errors import W2VError
from w2v_stream.events.batch import Events
from w2v_stream.native.arrays import Arrays
from w2v_stream.native.hashing import fingerprints
from w2v_stream.runtime.learner import tune_interpreter
from w2v_stream.runtime.logs import start_logging
from w2v_stream.runtime.metrics import counter
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.state import Progress

Task = Quota | Sequence[Events]  # to read so much from Kafka, or to learn its sessions among these events


class Start(NamedTuple):
    arrays: Arrays
    progress: Progress


@dataclass(frozen=True)
class Work:
    """The outcome of a round. The keeper takes all of it or none."""

    steps: Steps
    read: Read | None  # from Kafka
    metrics: list[Metric]


def learners_of(events: Events, learners: int) -> NDArray[np.uint64]:
    """Who learns each event of a file."""
    return fingerprints(events.sessions) % np.uint64(learners)


class Member:
    """It holds nothing that the keeper cannot give it again."""

    def __init__(self, settings: Settings, number: int) -> None:
        self._settings, self._number = settings, number
        self._share: Share | None = None
        self._partitions: Partitions | None = None
        self._events, self._exchange_seconds = 0, 0.0

    def __repr__(self) -> str:
        """Ray puts it before each line of the log."""
        return f"learner {self._number}"

    def prepare(self) -> str:
        """Returns where it runs."""
        start_logging(self._settings.log)
        self.close()
        warm_up(self._settings.model)
        tune_interpreter()
        return f"process {os.getpid()} on {socket.gethostname()}"

    def work(self, start: Start | None, news: News | None, task: Task) -> Work | W2VError | None:
        """None if it has not been given a `start` since it was last prepared, or since Ray restarted it."""
        if start:
            self._share = Share(self._settings.model, start.arrays)
            if isinstance(task, Quota):
                self._partitions = Partitions(self._settings, self._number, start.progress)
        try:
            return self._work(self._share, news, task) if self._share else None
        except W2VError as error:
            return W2VError(str(error))  # if raised, it would reach the user with a traceback

    def commit(self, progress: Progress) -> None:
        if self._partitions:
            self._partitions.feed.commit(progress)

    def close(self) -> None:
        if self._partitions:
            self._partitions.feed.close()
        self._share = self._partitions = None

    def _work(self, share: Share, news: News | None, task: Task) -> Work:
        began, read, learnt = time.thread_time(), None, share.model.events
        if news:
            share.hear(news)
        heard = time.thread_time()
        if isinstance(task, Quota):
            assert self._partitions
            read = self._partitions.learn(share.model, task)
        else:
            for events in task:
                share.model.learn(events[learners_of(events, self._settings.ray.learners) == self._number])
        self._events += share.model.events - learnt
        ended, steps = time.thread_time(), share.hand_over()
        self._exchange_seconds += heard - began + time.thread_time() - ended
        return Work(steps, read, list(self._collect()))

    def _collect(self) -> Iterator[Metric]:
        yield counter("ray_events", "Events that a learner's process has learnt", self._events)
        yield counter("ray_cpu_seconds", "CPU time of a learner's process", time.process_time())
        yield counter("ray_exchange_seconds", "That part of it which went on steps and news", self._exchange_seconds)
        if self._partitions:
            yield from self._partitions.feed.collect()
