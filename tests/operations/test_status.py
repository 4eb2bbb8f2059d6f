import json
import subprocess
import sys
import time

import pytest

from w2v_stream import Item2Vec
from w2v_stream.storage.redis_store import RedisStore
from w2v_stream.storage.report import Report
from w2v_stream.storage.snapshots import FolderStore


@pytest.fixture
def report(folder):
    Item2Vec().learn([["a", "b"]]).save(folder)
    usual = {"written_at": time.time(), "events": 1234, "lag": 56, "hit_rate": 0.5, "trending_hit_rate": 0.25}
    return lambda **changes: FolderStore(folder).write_report(Report(**usual | changes))


def test_a_folder_is_shown_without_numba(report, folder):
    report()
    code = "import sys; from w2v_stream.cli import main; main(sys.argv[1:]); assert 'numba' not in sys.modules"
    shown = subprocess.run([sys.executable, "-c", code, "status", folder], check=True, capture_output=True, text=True)
    for words in ("1,234 events", "56 records", "0.500, and 0.250 for trending", "Checkpoint", "No problems."):
        assert words in shown.stdout


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"problems": ["It is \x1b[2J bad."]}, r"It is \x1b[2J bad."),
        ({"written_at": time.time() - 100}, "has not reported for"),
        ({"written_at": 0}, "No learner has reported"),
        ({"hit_rate": 0.1, "predictions": 2000}, "less often than the trending list"),
    ],
)
def test_a_problem_is_named_and_fails(changes, words, report, folder, run, capsys):
    report(**changes)
    with pytest.raises(SystemExit, match="1"):
        run("status", folder)
    assert words in capsys.readouterr().out


def test_redis_is_asked_and_a_pause_is_no_problem(report, folder, redis, run, capsys):
    with pytest.raises(SystemExit, match="1"):
        run("status", "--redis", redis.url, "--json")
    assert "No snapshot is published." in json.loads(capsys.readouterr().out)["problems"]

    store, (head, arrays) = RedisStore(redis.url, "default"), FolderStore(folder).read()
    store.publish(head, arrays)
    store.write_report(Report(written_at=time.time(), paused=True, pinned=3, lag=9))
    status = run("status", "--redis", redis.url, "--json")
    assert [status[name] for name in ("paused", "pinned", "lag", "generation")] == [True, 3, 9, head.generation]
