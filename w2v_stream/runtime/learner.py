"""The learner: one thread reads, one learns, and others write checkpoints and publish snapshots."""

import gc
import logging
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from prometheus_client import Metric

from w2v_stream.errors import InputError
from w2v_stream.learning.model import Model
from w2v_stream.runtime.catalogues import Update
from w2v_stream.runtime.checkpointer import Checkpointer
from w2v_stream.runtime.feeds import Feed, FileFeed, Lesson
from w2v_stream.runtime.kafka_feed import KafkaFeed
from w2v_stream.runtime.metrics import counter, gauge, model_metrics
from w2v_stream.runtime.monitor import Monitor
from w2v_stream.runtime.opening import Opened, open_folder
from w2v_stream.runtime.outlets import Outlets
from w2v_stream.runtime.periodic import Periodic
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.orders import read_orders
from w2v_stream.storage.report import Report
from w2v_stream.storage.state import Progress, State

log = logging.getLogger(__name__)

_STOP_SECONDS = 5
_ORDERS_SECONDS = 0.2

OpenFeed = Callable[[Settings, State, Sequence[Path]], Feed]


class Learner:
    """Owns the order of things: learn, then checkpoint the model with its progress, and only then commit."""

    def __init__(self, settings: Settings, folder: ModelFolder, opened: Opened, feed: Feed) -> None:
        self.stopping = threading.Event()
        state, saved, self._orders, self._pinned = opened
        self._state, self._feed, self._folder = state, feed, folder
        self._looking, self._has_new_orders = Periodic("reading orders", self._look_for_orders, _ORDERS_SECONDS), False
        self._lock = threading.Lock()  # held to touch the model; whenever it is free, model and progress agree
        self._without_room = 0
        self._failure: Exception | None = None
        self._checkpoints = Checkpointer(folder, state, self._lock, feed, settings.learner.checkpoint_seconds, saved)
        self._outlets = Outlets(settings, folder, self._pinned or state, self._lock, self.report)

    def run(self) -> None:
        """Learn until `stopping` is set, as new orders do too, and then save what was learnt."""
        self._outlets.check_owners()
        if not self._checkpoints.saved:
            self._checkpoints.write()  # a new model's identity is on the disk before anything is published under it
        jobs = [self._checkpoints.job, self._looking, *self._outlets.jobs]
        # Not this thread: a client that waits for a broker must not hold up the stop.
        reading = threading.Thread(target=self._read, name="read", daemon=True)
        reading.start()
        for job in jobs:
            job.start()
        self.stopping.wait()
        reading.join(_STOP_SECONDS)
        for job in jobs:
            job.stop(wait=job is self._checkpoints.job)  # the last checkpoint waits for no store
        # A model that cannot be saved must not keep an order from being obeyed. Its last events are then read again.
        (self._checkpoints.job.attempt if self._has_new_orders else self._checkpoints.write)()
        if self._failure:
            raise self._failure
        self._outlets.finish(once_more=not self._has_new_orders)
        if (saved := self._checkpoints.saved) and not reading.is_alive():
            self._feed.commit(saved[1])
            self._feed.close()
        log.info("stopped at %d events", self._state.model.events)

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            stats = self._state.model.stats()
        yield from model_metrics(stats)
        yield counter("catalogue_overflows", "Changes skipped since a catalogue was full", self._without_room)
        yield gauge("paused", "1 while an operator has paused learning", self._orders.paused)
        yield gauge("pinned", "1 while an operator has pinned what is served", self._pinned is not None)
        yield from self._checkpoints.collect()
        yield from self._outlets.collect()

    def problems(self) -> list[str]:
        has_stopped = self.stopping.is_set() and not self._has_new_orders
        own = ["The learner has stopped." * has_stopped, self._checkpoints.job.complaint, self._looking.complaint]
        return [*filter(None, own), *self._feed.reading().problems, *self._outlets.problems()]

    def report(self) -> Report:
        with self._lock:
            stats = self._state.model.stats()
        reading, means = self._feed.reading(), (stats.loss, stats.hit_rate, stats.trending_hit_rate)
        loss, hit_rate, trending_hit_rate = (float(mean) if math.isfinite(mean) else None for mean in means)
        return Report(
            model_id=self._state.model_id,
            written_at=time.time(),
            events=stats.events,
            items=stats.items,
            records=reading.records,
            rejects=reading.rejects,
            lag=reading.lag,
            loss=loss,
            hit_rate=hit_rate,
            trending_hit_rate=trending_hit_rate,
            predictions=stats.predictions,
            paused=self._orders.paused,
            pinned=self._orders.pinned,
            orders=self._orders.number if self._outlets.have_tried() else 0,
            checkpoint_at=self._checkpoints.saved_at,
            problems=self.problems(),
        )

    def _look_for_orders(self) -> None:
        if not self._has_new_orders and read_orders(self._folder.path).number > self._orders.number:
            log.info("there are new orders")
            self._has_new_orders = True
            self.stopping.set()

    def _read(self) -> None:
        """Reads the next batch while the kernels, which do not hold the GIL, learn the last."""
        committed, learning = None, None
        try:
            with ThreadPoolExecutor(1, "learn") as pool:
                while not self.stopping.is_set():
                    batches, progress = self._feed.poll(), self._feed.progress()
                    if learning:
                        learning.result()
                    learning = pool.submit(self._learn, batches, progress)
                    saved = self._checkpoints.saved
                    if saved and saved is not committed:
                        self._feed.commit(saved[1])
                        committed = saved
                if learning:
                    learning.result()
        except Exception as error:
            self._failure = error
            self.stopping.set()

    def _learn(self, batches: Sequence[Lesson], progress: Progress | None) -> None:
        with self._lock:
            self._checkpoints.must_wait = True  # and it stays so if learning fails half-way
            for batch in batches:
                if isinstance(batch, Update):
                    self._without_room += batch.apply_what_fits(self._state.model)
                    if self._pinned:
                        batch.apply_what_fits(self._pinned.model)
                elif callable(batch):
                    batch()
                else:
                    self._state.model.learn(batch)
            if progress is not None:
                self._state.progress, self._checkpoints.must_wait = progress, False


def _feed(settings: Settings, state: State, files: Sequence[Path], *, paused: bool) -> Feed:
    if files:
        return FileFeed(list(files), settings.columns, state.progress, paused=paused)
    return KafkaFeed(settings, state.progress, paused=paused)


own_feed: OpenFeed = partial(_feed, paused=False)


def run_learner(
    settings: Settings,
    files: Sequence[Path] = (),
    items: Path | None = None,
    users: Path | None = None,
    open_feed: OpenFeed = own_feed,
) -> None:
    """Learn from `files`, or else from Kafka, until SIGTERM or SIGINT.

    New orders are obeyed by saving and opening the folder again, so they are carried out just as after a crash.
    """
    _on_signals(sys.exit)  # a standby, or one that is starting, has nothing to save
    folder = ModelFolder(settings.folder, settings.learner.keep_minutes)
    monitor, ending = Monitor(settings.learner.metrics_host, settings.learner.metrics_port), threading.Event()

    def wait_for(what: str) -> None:
        monitor.unwatch(f"The learner is waiting for {what}.")
        with suppress(InputError):  # on one machine, the port may be that of the learner which it is to follow
            monitor.listen()

    def run_once() -> None:
        opened = open_folder(folder, settings, {"item": items, "user": users}, kafka=not files)
        feed = (partial(_feed, paused=True) if opened.orders.paused else open_feed)(settings, opened.state, files)
        log.info("loading the kernels; the first time, they are compiled")
        Model.warm_up(opened.state.model.settings)
        learner = Learner(settings, folder, opened, feed)
        _on_signals(ending.set, learner.stopping.set)
        monitor.watch(learner.problems, learner, feed)
        log.info("learning into %s, with metrics on %s", folder.path, monitor)
        tune_interpreter()
        learner.run()
        _on_signals(sys.exit)

    with folder.locked(on_wait=lambda: wait_for("another learner to end, as its standby")), monitor:
        while not ending.is_set():
            wait_for("its model and its kernels to load")
            gc.unfreeze()
            gc.collect()  # the model of the run before
            run_once()


def _on_signals(*actions: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: [action() for action in actions])


def tune_interpreter() -> None:
    """For a process that makes many short-lived objects on one thread while another calls kernels."""
    gc.freeze()
    gc.set_threshold(100_000)  # at the default, a third of the time goes on searching for cycles that are not there
    sys.setswitchinterval(0.0002)  # the learning thread waits this long for the GIL after each kernel
