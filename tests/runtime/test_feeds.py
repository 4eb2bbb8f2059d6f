import logging
from contextlib import closing

import pyarrow.parquet as pq
import pytest
from msgspec.structs import replace

from tests.support import eventually, send
from w2v_stream.errors import InputError
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.simulator import Marketplace
from w2v_stream.runtime import logs
from w2v_stream.runtime.feeds import FileFeed
from w2v_stream.runtime.kafka_feed import KafkaFeed
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.state import Progress

GOOD, MISNAMED = {"session_id": "s", "item_id": "a"}, {"session_id": "s", "thing": "a"}


def feed_with(feed, kafka, records):
    """Send records, poll until they are read, and give the offset that a checkpoint would hold."""

    def records_read():
        return next(feed.collect()).samples[0].value

    target = records_read() + len(records)
    send(kafka, records)
    eventually(lambda: feed.poll() is not None and records_read() == target)
    progress = feed.progress()
    return progress and progress.offsets.get(kafka.topics[0], {}).get(0, 0)


def test_offsets_are_held_while_nearly_everything_is_rejected(kafka, caplog):
    with closing(KafkaFeed(Settings(kafka=kafka), Progress())) as feed:
        assert feed_with(feed, kafka, [MISNAMED] * 100) == 0
        assert "offsets are held" in caplog.text
        assert feed_with(feed, kafka, [GOOD]) is None  # it was learnt, so no checkpoint may lead to reading it again
        assert feed_with(feed, kafka, [GOOD] * 50) == 151
        assert feed_with(feed, kafka, [MISNAMED]) == 152


def test_ignored_events_are_no_rejects_and_hide_none(kafka):
    needing_no_item = [MISNAMED | {"event": "impression"}, MISNAMED | {"event": "sort"}]
    with closing(KafkaFeed(Settings(kafka=kafka), Progress())) as feed:
        assert feed_with(feed, kafka, needing_no_item * 50) == 100
        (metric,) = (metric for metric in feed.collect() if metric.name == "w2v_left_out_events")
        assert metric.samples[0].value == 100
        assert feed_with(feed, kafka, [MISNAMED, *needing_no_item] * 50) == 100


def test_holding_can_be_turned_off(kafka):
    settings = Settings(kafka=kafka.model_copy(update={"max_reject_share": 1}))
    with closing(KafkaFeed(settings, Progress())) as feed:
        assert feed_with(feed, kafka, [MISNAMED] * 100) == 100


@pytest.fixture
def files(tmp_path):
    market, paths = Marketplace(listings=300), [tmp_path / "monday.parquet", tmp_path / "tuesday.parquet"]
    for path in paths:
        pq.write_table(market.events(100), path)
    return paths


def drain(paths, progress):
    feed, items = FileFeed(paths, Mapping(), progress), []
    while batches := feed.poll():
        items += batches[0].items.to_pylist()
    return items, feed.progress()


def items_in(path):
    return pq.read_table(path)["item_id"].to_pylist()


def test_files_are_learnt_once(files):
    monday, progress = drain(files[:1], Progress())
    tuesday, progress = drain(files, progress)
    assert [monday, tuesday] == [items_in(path) for path in files]
    assert drain(files, progress) == ([], progress)

    pq.write_table(Marketplace(listings=300).events(101), files[0])
    with pytest.raises(InputError, match="has changed"):
        drain(files, progress)


def test_files_go_on_where_the_checkpoint_was(files):
    (replay,) = drain(files[:1], Progress())[1].replays
    midway = Progress(replays=[replace(replay, events=30, finished=False)])
    assert drain(files[:1], midway)[0] == items_in(files[0])[30:]
    with pytest.raises(InputError, match="part-way"):
        drain(files[1:], midway)


def test_the_log_has_a_bounded_rate(monkeypatch):
    limit, record = logs.RateLimit(), logging.makeLogRecord({"msg": "skipped"})
    monkeypatch.setattr(logs, "_WINDOW_SECONDS", 1e9)
    assert sum(limit.filter(record) for _ in range(1000)) == 5
    monkeypatch.setattr(logs, "_WINDOW_SECONDS", 0)
    assert limit.filter(record)
    assert record.getMessage() == "skipped (and 995 more such lines)"
