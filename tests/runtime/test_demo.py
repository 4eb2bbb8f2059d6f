"""The demo and `produce`, as a user runs them."""

import os
import re
import signal
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import pyarrow.parquet as pq
import pytest

from tests.ports import free_port
from tests.support import PATIENCE_SECONDS, W2V_STREAM, eventually, program
from w2v_stream.cli import main
from w2v_stream.events.kafka.reader import TopicReader
from w2v_stream.events.simulator import Marketplace
from w2v_stream.runtime.demo import Demo


def is_gone(group):
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return True
    return False


@contextmanager
def demo(tmp_path, *flags, until, path):
    """Yields the process and its output once that shows `until`. Afterwards no process or file may be left."""
    log, scratch = tmp_path / "log", tmp_path / "scratch"
    scratch.mkdir()
    # The demo must take no notice of the user's own settings.
    variables = os.environ | {"PATH": str(path), "TMPDIR": str(scratch), "W2V_REDIS_URL": "not a URL"}
    command = [*W2V_STREAM, "demo", "--port", str(free_port()), *flags]
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=variables, start_new_session=True)
    try:
        eventually(lambda: until in log.read_text() or process.poll() is not None)
        assert until in log.read_text()
        yield process, log
        process.wait(PATIENCE_SECONDS)
        eventually(lambda: is_gone(process.pid))  # a grandchild may wait a moment for init to reap it
        assert "Traceback" not in log.read_text()
        assert not list(scratch.iterdir())
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def events(tmp_path):
    pq.write_table(Marketplace(listings=300).events(30_000), tmp_path / "events.parquet")
    return str(tmp_path / "events.parquet")


def test_the_demo_recommends_and_stops_on_ctrl_c(tmp_path):
    with demo(tmp_path, until="Ctrl-C", path=Path(program("redis-server")).parent) as (process, log):
        assert "-> Redis" in log.read_text()
        assert re.search(r"recommended +L\d+ +\w+ \w+ in ", log.read_text())
        url = re.search(r"curl '(.*)'", log.read_text())[1]
        eventually(lambda: httpx.get(url, trust_env=False).is_success)
        page = re.search(r"http://\S+", log.read_text().splitlines()[0])[0]
        assert "<title>w2v-stream" in httpx.get(page, trust_env=False).text
        curves = {"throughput", "lag", "freshness", "loss", "hit_rate", "trending_hit_rate"}
        eventually(lambda: curves <= httpx.get(page + "page/status", trust_env=False).json()["samples"][-1].keys())
        os.killpg(process.pid, signal.SIGINT)
    assert process.returncode == 0


def test_a_file_is_streamed_without_redis_until_sigterm(tmp_path, events):
    (tmp_path / "items.csv").write_text("id,title\n" + "".join(f"L{n},Flat {n}\n" for n in range(400)))
    flags = ["--events", events, "--items", str(tmp_path / "items.csv")]
    with demo(tmp_path, *flags, until="All 30,000 events", path=tmp_path) as (process, log):
        assert "folder store" in log.read_text()
        assert re.search(r"recommended +L\d+ +Flat", log.read_text())
        assert "\n30,000 events" in log.read_text()
        process.terminate()
    assert process.returncode == 0


def test_the_death_of_a_service_ends_the_demo(tmp_path):
    dying = tmp_path / "redis-server"
    dying.write_text("#!/bin/sh\necho out of memory; exit 3\n")
    dying.chmod(0o755)
    with demo(tmp_path, until="error:", path=tmp_path) as (process, log):
        assert "Redis ended with status 3; its last line was: out of memory" in log.read_text()
    assert process.returncode == 1


def test_the_demo_tells_what_it_waits_for(start, tmp_path, monkeypatch, capsys):
    api = start("serve", tmp_path)
    api.get("/healthz")
    monkeypatch.setattr("w2v_stream.runtime.demo._QUIET_SECONDS", 0)
    Demo([], api.port, free_port())._pause(0)
    assert capsys.readouterr().out == "Note: No snapshot is published and loaded yet.\n"


def test_produce_sends_a_file(kafka, tmp_path, monkeypatch, capsys):
    (tmp_path / "clicks.csv").write_text("visit,sku\n1,007\n1,8\n")
    monkeypatch.setenv("W2V_KAFKA_API_VERSION", kafka.api_version or "")
    target = ["--kafka", ",".join(kafka.servers), "--topic", kafka.topics[0]]
    main(["produce", str(tmp_path / "clicks.csv"), "--session", "visit", *target])
    assert "Sent 2 events" in capsys.readouterr().out
    with closing(TopicReader(kafka, kafka.topics, "produce", {})) as reader:
        records = eventually(reader.poll)[kafka.topics[0]]
    assert records.values[0] == b'{"session_id":"1","item_id":"007","ts":null,"event":null}'
