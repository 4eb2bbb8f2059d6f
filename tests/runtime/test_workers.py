"""The API as several processes."""

import json
import os
import signal
import socket
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import PATIENCE_SECONDS, check_metrics, eventually
from w2v_stream import Item2Vec

ANSWERED = {"name": "request_duration_seconds_count", "route": "/v1/similar", "status": "200"}


@pytest.fixture
def api(start, tmp_path):
    Item2Vec().learn([["a", "b"]]).save(tmp_path / "model")
    service = start("serve", tmp_path / "model", "--workers", 2)
    eventually(lambda: service.get("/readyz").is_success)
    return service


def workers_of(api, named="spawn_main"):
    found = subprocess.run(["pgrep", "-P", str(api.process.pid), "-f", named], capture_output=True, text=True)
    return set(map(int, found.stdout.split()))


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


def ask(api, times):
    """Each request has a new connection, and so reaches any worker."""
    assert {api.get("/v1/similar", item="a").status_code for _ in range(times)} == {200}


def test_metrics_cover_all_workers_and_outlast_one(api):
    ask(api, 20)
    assert {api.metric(**ANSWERED) for _ in range(8)} == {20}
    eventually(lambda: [api.metric("served_items", worker=number) for number in "01"] == [2, 2])

    def starts():
        families = text_string_to_metric_families(api.get("/metrics").text)
        return [s.value for family in families for s in family.samples if s.name == "process_start_time_seconds"]

    first, before, asked = workers_of(api), starts(), 20
    os.kill(min(first), signal.SIGKILL)
    eventually(lambda: len(workers_of(api) - first) == 1)
    while starts() == before:  # no request is refused while the new worker loads
        ask(api, 1)
        asked += 1
    ask(api, 20)
    assert {api.metric(**ANSWERED) for _ in range(8)} == {asked + 20}
    assert len(starts()) == 2
    check_metrics(api.get("/metrics").text)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise ImportError('a broken library')", "ImportError: a broken library"),
        ("import os; os.kill(os.getpid(), 9)", "it crashed or was killed"),
    ],
    ids=["error", "killed"],
)
def test_a_worker_that_cannot_start_ends_the_server(start, tmp_path, monkeypatch, fault, cause):
    (tmp_path / "litestar.py").write_text(fault)  # only workers import it
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    service = start("serve", tmp_path, "--workers", 2, log_format="json")
    assert service.process.wait(PATIENCE_SECONDS) == 1
    messages = [json.loads(line)["message"] for line in service.output().splitlines()]
    assert messages[-1].startswith(f"a worker of the API cannot run: {cause}")
    assert messages.count("Unexpected exit from worker-1") <= 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_no_worker_outlives_the_server(api, number):
    workers = workers_of(api, "multiprocessing")
    assert len(workers) == 3  # with the helper that Python starts
    with socket.create_connection(("127.0.0.1", api.port)):  # an idle caller holds up nothing
        api.process.send_signal(number)
        status = api.process.wait(20)
        eventually(lambda: all(map(has_ended, workers)))
    if number == signal.SIGTERM:
        assert status == 0
        assert [line for line in api.output().splitlines() if " INFO " not in line] == []
