"""Threads that work through jobs while their caller prepares the next ones."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

Job = Callable[[], object]


class Crew:
    """The caller is one of the `workers`: it joins in at `finish`. Alone, it does each job at once, in order."""

    def __init__(self, workers: int) -> None:
        self._others = workers - 1
        self._pool = ThreadPoolExecutor(workers, "learn")
        self._jobs: deque[Job] = deque()
        self._running: list[Future[None]] = []

    def start(self, jobs: Iterable[Job]) -> None:
        self._jobs.extend(jobs)
        self._running += [self._pool.submit(self._work) for _ in range(min(self._others, len(self._jobs)))]
        if not self._others:
            self._work()

    def run(self, jobs: Iterable[Job]) -> None:
        """Do the jobs now. After an error or an interrupt, those that have not begun are dropped."""
        try:
            self.start(jobs)
            self.finish()
        finally:
            self._jobs.clear()
            self.finish()

    def finish(self) -> None:
        self._work()
        while self._running:
            self._running[-1].exception()  # an interrupt while waiting leaves it in the list
            self._running.pop().result()

    def _work(self) -> None:
        while self._jobs:
            try:
                job = self._jobs.popleft()
            except IndexError:  # another thread took the last one
                return
            job()
