"""Work on all of a model as it is now, while it goes on learning.

A large model is not copied. The process forks, as Redis does to save, and the child sees it stand still.
"""

import gc
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from typing import NoReturn, TypeVar

from w2v_stream.errors import StorageError
from w2v_stream.native.arrays import Arrays

T = TypeVar("T")

_MOST_SECONDS = 3600
_children = threading.local()


def aside(take: Callable[[], Arrays], use: Callable[[Arrays], T], *, fork: bool) -> Callable[[], T]:
    """Call this while the model stands still. What it returns must be called later, and gives `use(take())`.

    Neither may use the network or a lock, which another thread may have held at the fork. Only Linux forks.
    """
    if not (fork and sys.platform == "linux"):
        arrays = {name: array.copy() for name, array in take().items()}
        return lambda: use(arrays)
    parent, (reading, writing) = os.getpid(), os.pipe()
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about forking with threads
            child = os.fork()
        if not child:
            _as_child(lambda: use(take()), writing, parent)
    except OSError as error:
        os.close(reading)
        raise StorageError(f"cannot fork to save the model: {error.strerror}; see vm.overcommit_memory") from error
    finally:
        os.close(writing)
    return lambda: _result(child, reading)  # type: ignore[return-value]


def cpu_seconds() -> float:
    """The time of this thread, and of the children that it has waited for."""
    return time.thread_time() + getattr(_children, "seconds", 0.0)


def _end_with(parent: int) -> NoReturn:
    """An orphan must not go on writing. Linux's own signal for this also comes when just the forking thread ends."""
    while os.getppid() == parent:
        time.sleep(0.01)
    os._exit(1)


def _as_child(job: Callable[[], object], pipe: int, parent: int) -> NoReturn:
    try:
        threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
        signal.alarm(_MOST_SECONDS)
        gc.disable()  # finalisers would act on the parent's sockets
        try:
            outcome = job()
        except Exception as error:
            outcome = error
        with open(pipe, "wb") as file:
            pickle.dump(outcome, file, pickle.HIGHEST_PROTOCOL)
    finally:
        os._exit(0)


def _result(child: int, pipe: int) -> object:
    try:
        with open(pipe, "rb") as file:
            outcome = pickle.load(file)
    except (EOFError, pickle.UnpicklingError):
        outcome = StorageError("the process that was saving the model was killed, perhaps for lack of memory")
    finally:
        usage = os.wait4(child, 0)[2]
    _children.seconds = getattr(_children, "seconds", 0.0) + usage.ru_utime + usage.ru_stime
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
