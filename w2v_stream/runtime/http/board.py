"""What the API's workers share, so that any of them can answer for all. It is memory, and ends with the server."""

import multiprocessing
import os
import pickle
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from ctypes import Array, c_char
from http import HTTPStatus
from itertools import accumulate

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import HistogramMetricFamily

_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1)
_CELLS = len(_BUCKETS) + 2  # then the count of slower answers, and the sum of all times
_STATUSES = {status.value: place for place, status in enumerate(HTTPStatus)}
_MAX_ROUTES = 32
_ROUTE_CELLS = len(_STATUSES) * _CELLS
_NOTE_BYTES = 1 << 16
_FAILURE_BYTES = 500


class Board:
    """Made before the workers. Each writes only at its own seat, so none waits for a lock, or can die holding one."""

    def __init__(self, workers: int) -> None:
        context = multiprocessing.get_context("spawn")
        self.pids = context.Array("q", workers)  # its lock is taken only to find a seat
        self.loaded = context.RawArray("b", workers)
        self.timings = [context.RawArray("d", _MAX_ROUTES * _ROUTE_CELLS) for _ in range(workers)]
        self.notes = [context.RawArray("c", _NOTE_BYTES) for _ in range(workers)]
        self.failure = context.RawArray("c", _FAILURE_BYTES)  # why a worker could not start; any may write it


class Seat:
    """A worker's place at the board. One that replaces a dead worker counts on from there, so totals never fall."""

    def __init__(self, board: Board) -> None:
        with board.pids.get_lock():
            self._number = next(number for number, pid in enumerate(board.pids[:]) if not _is_alive(pid))
            board.pids[self._number] = os.getpid()
        self._board = board
        self._timings = memoryview(board.timings[self._number]).cast("B").cast("d")
        self._routes = {"other": 0}

    @property
    def all_loaded(self) -> bool:
        """Whether every seat has had a worker with a snapshot."""
        return all(self._board.loaded)

    def mark_loaded(self) -> None:
        self._board.loaded[self._number] = 1

    def name_routes(self, paths: Iterable[str]) -> None:
        """Any other path is timed as "other": a caller's own text never becomes a label."""
        self._routes = {path: place for place, path in enumerate(["other", *sorted(paths)])}
        assert len(self._routes) <= _MAX_ROUTES

    def observe(self, path: str, status: int, seconds: float) -> None:
        start = self._routes.get(path, 0) * _ROUTE_CELLS + _STATUSES[status] * _CELLS
        self._timings[start + bisect_left(_BUCKETS, seconds)] += 1
        self._timings[start + _CELLS - 1] += seconds

    def post(self, metrics: Iterable[Metric]) -> None:
        """Show this worker's own metrics to the others. One thread at a time calls it."""
        note = pickle.dumps(list(metrics))
        self._board.notes[self._number].raw = zlib.crc32(note).to_bytes(4) + len(note).to_bytes(4) + note

    def collect(self) -> Iterator[Metric]:
        """The timings of all workers summed, and what each has posted under its number."""
        yield self._histogram()
        families: dict[str, Metric] = {}
        for number, note in enumerate(self._board.notes):
            for metric in _read(note):
                family = families.setdefault(metric.name, Metric(metric.name, metric.documentation, metric.type))
                for sample in metric.samples:
                    family.add_sample(sample.name, sample.labels | {"worker": str(number)}, sample.value)
        yield from families.values()

    def _histogram(self) -> Metric:
        family = HistogramMetricFamily("w2v_request_duration_seconds", "Time to answer", labels=["route", "status"])
        totals = np.sum([np.frombuffer(timings) for timings in self._board.timings], 0).reshape(_MAX_ROUTES, -1, _CELLS)
        routes, statuses, bounds = list(self._routes), list(_STATUSES), [*map(str, map(float, _BUCKETS)), "+Inf"]
        for route, status in np.argwhere(totals.any(axis=2)):
            *counts, seconds = totals[route, status].tolist()
            buckets = list(zip(bounds, accumulate(counts), strict=True))
            family.add_metric([routes[route], str(statuses[status])], buckets, seconds)
        return family


def _read(note: "Array[c_char]") -> list[Metric]:
    for _ in range(3):  # its owner may be half-way through writing it
        copy = bytes(note)
        body = copy[8 : 8 + int.from_bytes(copy[4:8])]
        if body and zlib.crc32(body) == int.from_bytes(copy[:4]):
            return list(pickle.loads(body))
    return []


def _is_alive(pid: int) -> bool:
    try:
        return pid != 0 and os.getpgid(pid) == os.getpgrp()
    except OSError:
        return False
