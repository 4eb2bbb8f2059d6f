"""Work that recurs on a thread of its own, and outlives the failures of storage."""

import logging
import threading
import time
from collections.abc import Callable

from w2v_stream.errors import StorageError

log = logging.getLogger(__name__)

_MAX_CPU_SHARE = 0.1
_RETRY_SECONDS = 1


class Periodic:
    """Runs `step` every `seconds`, or less often if that would take more than a small share of the time."""

    def __init__(self, name: str, step: Callable[[], None], seconds: float) -> None:
        self.failures = 0
        self.problem: str | None = None  # why the last step failed
        self._name, self._step, self._seconds = name, step, seconds
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Wait for a step that is under way, and start no other."""
        self._stopping.set()
        self._thread.join()

    def attempt(self) -> None:
        """Run one step. A failure is counted, and logged unless it is the same as the last."""
        try:
            self._step()
        except Exception as error:
            self.failures += 1
            if str(error) != self.problem:
                log.error("%s failed: %s", self._name, error, exc_info=not isinstance(error, StorageError))
            self.problem = str(error)
        else:
            if self.problem is not None:
                log.info("%s works again", self._name)
            self.problem = None

    def _run(self) -> None:
        pause = last_rest = 0.0
        while not self._stopping.wait(pause):
            started, started_cpu = time.monotonic(), time.thread_time()
            self.attempt()
            took, cpu = time.monotonic() - started, time.thread_time() - started_cpu
            # The rest is at least as long as the step, for the sake of the disk or the server at the other end.
            rest = max(took, cpu / _MAX_CPU_SHARE - cpu)
            # A single slow step, such as one that loads kernels, earns none.
            pause, last_rest = max(self._seconds - took, min(rest, last_rest)), rest
            if self.problem is not None:
                pause = max(pause, _RETRY_SECONDS)
