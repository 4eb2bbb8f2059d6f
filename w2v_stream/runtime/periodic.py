"""Work that recurs on a thread of its own, and outlives the failures of storage."""

import logging
import threading
import time
from collections.abc import Callable

from w2v_stream.errors import W2VError
from w2v_stream.runtime.aside import cpu_seconds

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1


class Periodic:
    """Runs `step` every `seconds`, or less often if that would take more than `cpu_share` of a core."""

    def __init__(self, name: str, step: Callable[[], None], seconds: float, cpu_share: float = 0.1) -> None:
        self.attempts = self.failures = 0  # those that have ended
        self.problem: str | None = None  # why the last step failed
        self.cause: str | None = None  # the same in short, for those who may not read the log
        self._name, self._step, self._seconds, self._cpu_share = name, step, seconds, cpu_share
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    @property
    def complaint(self) -> str | None:
        """The cause as a sentence."""
        cause = self.cause
        return cause and f"{self._name[0].upper()}{self._name[1:]} fails: {cause}."

    def start(self) -> None:
        self._thread.start()

    def stop(self, wait: bool = True) -> None:
        """Start no other step, and wait for one that is under way."""
        self._stopping.set()
        if wait:
            self._thread.join()

    def attempt(self) -> None:
        """Run one step. A failure is counted, and logged unless it is the same as the last."""
        try:
            self._step()
        except Exception as error:
            self.failures += 1
            if str(error) != self.problem:
                log.error("%s failed: %s", self._name, error, exc_info=not isinstance(error, W2VError))
            self.cause, self.problem = _cause_of(error), str(error)
        else:
            if self.problem is not None:
                log.info("%s works again", self._name)
            self.problem = self.cause = None
        self.attempts += 1

    def _run(self) -> None:
        pause = last_rest = 0.0
        while not self._stopping.wait(pause):
            started, started_cpu = time.monotonic(), cpu_seconds()
            self.attempt()
            took, cpu = time.monotonic() - started, cpu_seconds() - started_cpu
            # The rest is at least as long as the step, for the sake of the disk or the server at the other end.
            rest = max(took, cpu / self._cpu_share - cpu)
            # A single slow step, such as one that loads kernels, earns none.
            pause, last_rest = max(self._seconds - took, min(rest, last_rest)), rest
            if self.problem is not None:
                pause = max(pause, _RETRY_SECONDS)


def _cause_of(error: BaseException) -> str:
    """The system's own words where it has any, which name no address or path. A bug's message might hold anything."""
    below: BaseException | None = error
    while below:
        if isinstance(below, OSError) and below.strerror:
            return below.strerror
        below = below.__context__
    return str(error).rstrip(".") if isinstance(error, W2VError) else f"{type(error).__name__}, which the log explains"
