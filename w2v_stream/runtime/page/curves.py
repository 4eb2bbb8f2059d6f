"""The last few minutes of the learner's figures, so that the page does not open empty."""

import time
from collections import deque

import msgspec

from w2v_stream.runtime.replica import Replica
from w2v_stream.storage.report import Report

SAMPLE_SECONDS = 1.1  # out of step with publishing, or the snapshot would always seem to be of one age
_KEPT = 273  # five minutes
_WINDOW = 5  # samples: throughput is a mean over them, and a report that stands for longer leaves a gap


class Sample(msgspec.Struct, omit_defaults=True):
    at: float  # epoch seconds
    freshness: float | None = None  # seconds since the served snapshot was published
    throughput: float | None = None
    lag: int | None = None
    loss: float | None = None
    hit_rate: float | None = None
    trending_hit_rate: float | None = None


class Curves:
    def __init__(self, replica: Replica) -> None:
        self.samples: list[Sample] = []  # replaced and never changed, since another thread reads it
        self._replica, self._reports = replica, deque[Report](maxlen=_WINDOW)

    def sample(self) -> None:
        sample, current, report = Sample(time.time()), self._replica.current, self._replica.report
        if current:
            sample.freshness = max(0.0, sample.at - current[0].generation / 1000)
        if report:
            self._add_figures(sample, report)
        self.samples = [*self.samples[1 - _KEPT :], sample]

    def _add_figures(self, sample: Sample, report: Report) -> None:
        reports = self._reports
        if reports and (report.events < reports[-1].events or report.model_id != reports[-1].model_id):
            reports.clear()  # a restart from a checkpoint, or another model
        reports.append(report)
        if (seconds := report.written_at - reports[0].written_at) > 0:
            sample.throughput, sample.lag = (report.events - reports[0].events) / seconds, report.lag
            sample.loss, sample.hit_rate = report.loss, report.hit_rate
            sample.trending_hit_rate = report.trending_hit_rate
