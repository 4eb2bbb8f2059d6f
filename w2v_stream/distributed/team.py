"""The learners on Ray, as the keeper sees them. Each has two rounds under way, so that none waits for a merge."""

import logging
import socket
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

import ray
from prometheus_client import Metric
from ray.exceptions import RayError, RayTaskError

from w2v_stream.distributed.keeper import Keeper, warm_up
from w2v_stream.distributed.member import Member, Start, Task, Work
from w2v_stream.errors import W2VError
from w2v_stream.events.batch import Batch
from w2v_stream.events.kafka.client import POLL_SECONDS
from w2v_stream.learning.model import Model
from w2v_stream.runtime.metrics import counter, gauge
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.state import Progress

log = logging.getLogger(__name__)

_PATIENCE_SECONDS, _WAIT_SECONDS = 30, 5


class _Seat(NamedTuple):
    """It is replaced whenever its learner joins or is lost. What was asked of an earlier one is void."""

    actor: Any
    preparing: Any = None  # the call that must end before it may join


class Team:
    """One thread may `receive` a round while another is in the `turn` of the one before."""

    def __init__(self, settings: Settings, model: Model) -> None:
        self.keeper, self.size = Keeper(model), settings.ray.learners
        _connect(settings.ray.address or "auto")
        settings = settings.model_copy(update={"model": model.settings})
        placed: Any = ray.remote(num_cpus=1, max_restarts=-1, scheduling_strategy="SPREAD")(Member)
        self._seats = [_prepared(placed.remote(settings, number)) for number in range(self.size)]
        self._rounds: deque[dict[int, tuple[_Seat, Any]]] = deque([{}, {}])
        self._metrics: dict[int, list[Metric]] = {}
        self._losses, self._bytes = dict.fromkeys(range(self.size), 0), Counter[str]()
        self._seconds = {"counting": 0.0, "merging": 0.0}
        warm_up(model.settings)
        self._turns, self._received_at, self._warned_at = 0, time.monotonic(), time.monotonic()

    def is_prepared(self, number: int) -> bool:
        """Whether a learner that is not at work could join."""
        preparing = self._seats[number].preparing
        if not preparing or not ray.wait([preparing], timeout=0)[0]:
            return False
        try:
            ray.get(preparing)
        except RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise W2VError(f"learner {number} cannot start: {cause}; each node needs this w2v-stream") from error
        return True

    def receive(self) -> dict[int, Work] | None:
        """The oldest round, by learner and without those that are lost; or None, after a short wait."""
        self.warn()
        calls = {n: call for n, (seat, call) in self._rounds[0].items() if seat is self._seats[n]}
        if not calls:
            time.sleep(POLL_SECONDS)
        elif ray.wait(list(calls.values()), num_returns=len(calls), timeout=POLL_SECONDS)[1]:
            return None
        self._rounds.popleft()
        self._received_at = time.monotonic()
        return {number: work for number, call in calls.items() if (work := self._outcome(number, call))}

    def turn(
        self, batches: Sequence[Batch], works: Iterable[Work], task: Task, progress: Progress, may_join: Iterable[int]
    ) -> None:
        """Merge a round's work on these events, and set a new round. Those that join go on from `progress`."""
        began = time.thread_time()
        self.keeper.count(batches)
        counted, steps = time.thread_time(), [work.steps for work in works]
        news = self.keeper.merge(steps) if steps else None
        self._seconds["counting"] += counted - began
        self._seconds["merging"] += time.thread_time() - counted
        self._bytes.update(events=_size_of([[*vars(batch).values()] for batch in batches]))
        self._bytes.update(steps=_size_of(steps), news=_size_of(news))

        joining = list(filter(self.is_prepared, may_join))
        start = ray.put(Start(self.keeper.start(), progress)) if joining else None
        for number in joining:
            log.info("learner %d joins, as %s", number, ray.get(self._seats[number].preparing))
            self._seats[number] = _Seat(self._seats[number].actor)
        shared, seats = (ray.put(news), ray.put(task)), self._working()
        self._rounds.append({n: (s, s.actor.work.remote(start if n in joining else None, *shared)) for n, s in seats})
        self._turns += 1

    def commit(self, progress: Progress) -> None:
        for _, seat in self._working():
            seat.actor.commit.remote(progress)

    def close(self) -> None:
        closing = [seat.actor.close.remote() for _, seat in self._working()]
        ray.wait(closing, num_returns=len(closing), timeout=_WAIT_SECONDS)
        ray.shutdown()

    def problems(self) -> list[str]:
        waiting = [number for number, seat in enumerate(self._seats) if seat.preparing]
        problems = [f"Learner {n} is starting, or waits for free CPUs on the Ray cluster." for n in waiting]
        if (waited := time.monotonic() - self._received_at) > _PATIENCE_SECONDS and not waiting:
            problems.append(f"A learner has held up its round for {waited:.0f} seconds.")
        return problems

    def warn(self) -> None:
        """Now and then, log the problems."""
        if time.monotonic() - self._warned_at > _PATIENCE_SECONDS:
            self._warned_at = time.monotonic()
            if problems := self.problems():
                log.warning("%s", " ".join(problems))

    def collect(self, of_absent: Sequence[Metric] = ()) -> Iterator[Metric]:
        """A learner's last metrics would hide that it is lost or held up, so then `of_absent` takes their place."""
        up = {number: not seat.preparing for number, seat in enumerate(self._seats)}
        yield gauge("ray_learner_up", "1 while a learner takes part in the rounds", up, "learner")
        yield counter("ray_losses", "Times that a learner was lost", self._losses, "learner")
        yield counter("ray_rounds", "Rounds that the keeper has merged", self._turns)
        yield counter("ray_keeper_seconds", "CPU time of the keeper's learning thread", self._seconds, "on")
        yield counter("ray_bytes", "Size of the events and steps taken in, and of the news", dict(self._bytes), "kind")
        is_moving = time.monotonic() - self._received_at < _PATIENCE_SECONDS
        yield from _by_learner({n: self._metrics.get(n, of_absent) if up[n] and is_moving else of_absent for n in up})

    def _working(self) -> list[tuple[int, _Seat]]:
        return [(number, seat) for number, seat in enumerate(self._seats) if not seat.preparing]

    def _outcome(self, number: int, call: Any) -> Work | None:
        try:
            work: Work | W2VError | None = ray.get(call)
        except RayTaskError:
            raise
        except RayError:
            work = None
        if isinstance(work, W2VError):
            raise work
        if work:
            self._metrics[number] = work.metrics
        else:
            log.warning("learner %d is lost; Ray starts it again", number)
            self._seats[number] = _prepared(self._seats[number].actor)
            self._losses[number] += 1
            self._metrics.pop(number, None)
        return work


def _by_learner(metrics: dict[int, Sequence[Metric]]) -> Iterable[Metric]:
    """Each family once, with the samples of all learners."""
    families: dict[str, Metric] = {}
    for number, own in metrics.items():
        for metric in own:
            if metric.name not in families:
                families[metric.name] = copy(metric)
                families[metric.name].samples = []
            label = {"learner": str(number)}
            families[metric.name].samples += [s._replace(labels=s.labels | label) for s in metric.samples]
    return families.values()


def _connect(address: str) -> None:
    host, _, port = address.rpartition(":")
    try:
        if host:  # Ray itself would go on trying for minutes
            socket.create_connection((host.strip("[]"), int(port)), _WAIT_SECONDS).close()
        ray.shutdown()  # ends an earlier team of this process that could not be closed
        ray.init(address, logging_level=logging.WARNING)
    except (OSError, RuntimeError, ValueError, RayError) as error:
        raise W2VError(f"cannot use Ray at {address}: {error}") from error


def _prepared(actor: Any) -> _Seat:
    return _Seat(actor, actor.prepare.options(max_task_retries=-1).remote())


def _size_of(value: object) -> int:
    return sum(map(_size_of, value)) if isinstance(value, tuple | list) else getattr(value, "nbytes", 0)
