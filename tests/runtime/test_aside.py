import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from w2v_stream.errors import InputError, StorageError
from w2v_stream.runtime.aside import aside


@pytest.mark.parametrize("fork", [False, True])
def test_later_changes_are_not_seen(fork):
    values, (reading, writing) = np.ones(100_000), os.pipe()
    result = aside(lambda: {"values": values}, lambda arrays: os.read(reading, 1) and arrays["values"].sum(), fork=fork)
    values[:] = 2
    os.write(writing, b"!")
    assert result() == 100_000
    for end in (reading, writing):
        os.close(end)


@pytest.mark.parametrize("fork", [False, True])
def test_an_error_reaches_the_caller(fork):
    def fail(_):
        raise InputError("no good")

    with pytest.raises(InputError, match="no good"):
        aside(dict, fail, fork=fork)()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_killed_child_is_a_failure():
    with pytest.raises(StorageError, match="killed"):
        aside(dict, lambda _: os.kill(os.getpid(), signal.SIGKILL), fork=True)()


def test_a_child_outlives_the_thread_that_started_it():
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(aside, dict, lambda _: time.sleep(0.3) or "done", fork=True).result()
    assert result() == "done"
