"""The parts of a round that need no cluster."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import eventually, send
from w2v_stream.distributed.file_rounds import rounds_of
from w2v_stream.distributed.keeper import round_size
from w2v_stream.distributed.partitions import Partitions, Quota
from w2v_stream.distributed.splits import Splits
from w2v_stream.errors import InputError
from w2v_stream.events.batch import Events
from w2v_stream.events.kafka import client as kafka_client
from w2v_stream.learning.model import Model
from w2v_stream.native.arrow import strings
from w2v_stream.runtime.settings import Settings, load_settings
from w2v_stream.storage.state import Progress

IDS = strings([str(n) for n in range(100_000)])
EVENTS = Events(IDS, IDS, np.arange(len(IDS)))


class Reader:
    def __init__(self, kafka, number, learners):
        settings = Settings(kafka=kafka, ray={"address": "auto", "learners": learners, "round_seconds": 0.05})
        self.model, self.partitions = Model(settings.model), Partitions(settings, number, Progress())
        self.close, self.sizes = self.partitions.feed.close, []

    def round(self, events=1000):
        read = self.partitions.learn(self.model, Quota(events, may_wait=True))
        self.sizes.append(sum(map(len, read.batches)))
        return read


def test_a_learner_reads_its_own_partitions_and_new_ones(kafka, monkeypatch):
    monkeypatch.setattr(kafka_client, "DISCOVERY_SECONDS", 0.1)
    for partition in range(4):
        send(kafka, [[f"in-{partition}"]], partition=partition)
    shown = {0, 1}
    monkeypatch.setattr(kafka.load_client().Consumer, "partitions", lambda *_: shown)
    with closing(Reader(kafka, 1, 2)) as second, closing(Reader(kafka, 4, 5)) as idle:
        eventually(lambda: second.round() and second.model.counts() == {"in-1": 1})
        shown |= {2, 3}
        eventually(lambda: second.round() and second.model.counts() == {"in-1": 1, "in-3": 1})
        assert second.round().progress.offsets == {kafka.topics[0]: {1: 1, 3: 1}}
        eventually(lambda: idle.round().reading.lag == 0)
        idle.partitions.feed.commit(second.round().progress)
        assert idle.round().reading == (0, 0, 0, [])


@pytest.mark.parametrize("client", ["confluent-kafka"], indirect=True)
def test_a_round_keeps_to_its_quota_though_records_hold_many_events(kafka):
    send(kafka, [[str(n) for n in range(50)]] * 200)
    with closing(Reader(kafka, 0, 1)) as reader:
        eventually(lambda: reader.round() and reader.model.events == 10_000)
    assert max(reader.sizes) <= 1000


@given(st.lists(st.integers(0, 12_000), max_size=8), st.sampled_from([0, 100_000, 10**9]))
def test_rounds_of_files_hold_all_events_in_order_with_true_progress(sizes, learnt):
    ends = np.cumsum(sizes).tolist()
    polls = [([EVENTS[end - size : end]] if size else [], end) for size, end in zip(sizes, ends, strict=True)]
    times = []
    for batches, progress in rounds_of([*polls, ([], sum(sizes))], learnt, 2):
        assert sum(map(len, batches)) < 2 * round_size(learnt + len(times), 2)
        times += [time for events in batches for time in events.times.tolist()]
        assert progress in (None, len(times))
    assert times == list(range(sum(sizes)))
    assert progress == sum(sizes)


def test_only_a_session_that_changes_learners_counts_as_split():
    splits = Splits()
    for _ in range(2):
        splits.add(EVENTS[:4000], 0)
        splits.add(EVENTS[4000:8000], 1)
    assert (splits.sessions, splits.moves) == (pytest.approx(1000, rel=0.1), 0)
    splits.add(EVENTS[:4000], 1)
    assert splits.moves == pytest.approx(500, rel=0.15)


@pytest.mark.parametrize("ray", [{"address": "local"}, {"address": ""}, {"address": "ray://head:1"}, {"learners": 3}])
def test_only_a_running_cluster_may_be_named(ray):
    with pytest.raises(InputError, match="HOST:PORT"):
        load_settings(ray=ray)


def test_ray_is_not_imported_unless_asked_for():
    modules = "w2v_stream.cli.learn, w2v_stream.cli.train, w2v_stream.runtime.learner"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'ray' not in sys.modules"], check=True)
