"""POST /v1/events, from a real API to a broker."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from litestar.exceptions import ServiceUnavailableException

from tests.support import eventually, variables_of
from w2v_stream.errors import InputError
from w2v_stream.events.kafka import client as module
from w2v_stream.events.kafka.reader import TopicReader
from w2v_stream.runtime.http.intake import Intake
from w2v_stream.runtime.local import EMBEDDED_API_VERSION, embedded_broker
from w2v_stream.runtime.settings import Settings, load_settings

READ_KEY, WRITE_KEY = "a-key-of-sixteen-or-more", "another-key-only-to-write"
EVENT = {"session_id": "s", "item_id": "a"}


def bearer(key, **more):
    return {"authorization": f"Bearer {key}", **more}


def written(kafka, count):
    """The topic's keys and values, once there are `count`."""
    found = []

    def enough():
        for records in reader.poll().values():
            found.extend(zip(records.keys, map(json.loads, records.values), strict=True))
        return len(found) >= count and not any(reader.lag.values())

    with closing(TopicReader(kafka, [], "test", {}, compacted=kafka.topics)) as reader:
        eventually(enough)
    return found


def accept(intake, body):
    return asyncio.run(intake.accept(body if isinstance(body, bytes) else json.dumps(body).encode()))


def test_only_the_write_key_writes(start, kafka, tmp_path):
    service = start("serve", tmp_path, api_key=READ_KEY, api_write_key=WRITE_KEY, **variables_of(kafka))
    service.get("/healthz")
    with httpx.Client(base_url=f"http://127.0.0.1:{service.port}", trust_env=False, timeout=30) as api:

        def post(headers, path="/v1/events", body=EVENT):
            return api.post(path, json=body, headers=headers)

        refused = [{}, bearer(READ_KEY), bearer(WRITE_KEY[:-1]), bearer(WRITE_KEY, origin="https://shop.test")]
        assert [post(headers).status_code for headers in refused] == [401, 401, 401, 403]
        assert post(bearer(READ_KEY), "/v1/events/").status_code == 401
        assert api.get("/v1/similar?item=a", headers=bearer(WRITE_KEY)).status_code == 401
        preflight = api.options("/v1/events", headers={"origin": "https://shop.test"})
        assert "access-control-allow-origin" not in preflight.headers
        assert post(bearer(WRITE_KEY), body={"item_id": "a"}).status_code == 400
        assert post(bearer(WRITE_KEY, connection="close"), body=" " * 2**20).status_code == 413

        events = [{"session_id": f"s{n}", "item_id": "a"} for n in range(40)]
        with ThreadPoolExecutor(8) as callers:
            answers = list(callers.map(lambda event: post(bearer(WRITE_KEY), body=event).json(), events))
    assert answers == [{"accepted": 1, "generation": None}] * 40
    assert service.stop() == 0
    assert dict(written(kafka, 40)) == {event["session_id"].encode(): event for event in events}
    assert WRITE_KEY[:-1] not in service.output()
    assert "Traceback" not in service.output()


def test_every_shape_is_written_as_it_came_under_its_session(kafka):
    intake = Intake(Settings(kafka=kafka, columns={"item": "what.sku"}))
    one, other = ({"session_id": session, "what": {"sku": 7}, "more": 1.5} for session in (1, "two"))
    assert [accept(intake, body) for body in (one, [other, ["x", "y"]], ["a", "b", "c"], [])] == [1, 3, 3, 0]
    expected = [(b"1", one), (b"two", other), (None, ["x", "y"]), (None, ["a", "b", "c"])]
    assert sorted(written(kafka, 4), key=str) == sorted(expected, key=str)


def test_a_fault_keeps_the_whole_request_out(kafka):
    intake = Intake(Settings(kafka=kafka, api={"max_events": 3}))
    faults = {
        "event 1: no item": [EVENT, {"session_id": "s"}],
        "cannot read the time": EVENT | {"ts": "soon"},
        "event 1": [EVENT, 5],
        "empty": b"",
        "malformed": b"[{]",
        "nested too deeply": b"[" * 100_000,
        "not UTF-8": b'[{"session_id": "s", "item_id": "\xff"}]',
        "at most 3 events": list("abcd"),
        "bytes long": EVENT | {"text": "x" * 950_000},
    }
    for named, body in faults.items():
        with pytest.raises(InputError, match=named):
            accept(intake, body)
    accept(intake, EVENT | {"item_id": "last"})
    assert written(kafka, 1) == [(b"s", EVENT | {"item_id": "last"})]


def test_nothing_is_confirmed_without_a_broker(client, monkeypatch):
    monkeypatch.setattr(module, "WRITE_SECONDS", 2)
    monkeypatch.setattr(module, "REQUEST_SECONDS", 1)
    with embedded_broker() as address:
        intake = Intake(Settings(kafka={"servers": address, "client": client, "api_version": EMBEDDED_API_VERSION}))
        assert accept(intake, EVENT) == 1
    with pytest.raises(ServiceUnavailableException, match="not confirmed"):
        accept(intake, EVENT)


def test_writing_needs_a_broker_and_a_key_of_its_own(start, tmp_path):
    assert "--kafka" in start("serve", tmp_path, api_write_key=WRITE_KEY).failure()
    with pytest.raises(InputError, match="must differ"):
        load_settings(api={"key": READ_KEY, "write_key": READ_KEY})
