"""Ports for the tests' servers.

A port that the system calls free may be gone by the time a child binds it. These come from below the range that the
system hands out, and each test process has a stretch of its own.
"""

import os
import random
import socket
from contextlib import suppress
from itertools import cycle

_EACH, _WORKER = 1000, int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 12
_FIRST = 20_000 + _WORKER * _EACH
_PORTS = cycle(random.Random().sample(range(_FIRST, _FIRST + _EACH), _EACH))  # another run may be under way


def free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_PORTS))):
            return port
