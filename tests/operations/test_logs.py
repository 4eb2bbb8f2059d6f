import json
import subprocess
import sys

from tests.support import eventually

FORGED = 'x\n2026-01-01 00:00:00,000 ERROR forged\r\u2028{"level": "error"}\x1b[2J'
PROGRAM = """
import logging, sys, threading, warnings
from w2v_stream.runtime.logs import start_logging
from w2v_stream.runtime.settings import load_settings

def fail():
    raise ValueError(sys.argv[1])

start_logging(load_settings(log={"format": sys.argv[2], "level": sys.argv[3]}).log)
logging.getLogger("kafka").info("a library's line, which may hold a password")
logging.getLogger("w2v_stream.a").info("%s", sys.argv[1], extra={"fields": {"offset": 7}})
warnings.warn(sys.argv[1])
(thread := threading.Thread(target=fail)).start()
thread.join()
fail()
"""


def log_of(*settings):
    ran = subprocess.run([sys.executable, "-c", PROGRAM, FORGED, *settings], capture_output=True, text=True)
    assert ran.returncode == 1
    return ran.stderr.splitlines()


def test_all_that_is_logged_or_raised_is_one_object_a_line():
    entries = list(map(json.loads, log_of("json", "debug")))
    assert [entry["level"] for entry in entries] == ["info", "warning", "critical", "critical"]
    assert entries[0].items() >= {"logger": "w2v_stream.a", "message": FORGED, "offset": 7}.items()
    assert entries[0]["time"].endswith("+00:00")
    assert all("in fail" in entry["traceback"] and FORGED in entry["traceback"] for entry in entries[2:])


def test_text_cannot_forge_a_plain_line_either():
    lines = log_of("text", "warning")
    assert [line.split()[2] for line in lines if line[:1].strip()] == ["WARNING", "CRITICAL", "CRITICAL"]
    assert all(map(str.isprintable, lines))


def test_the_api_and_its_workers_log_json(start, redis):
    redis.stop()
    api = start("serve", redis_url=redis.url, log_format="json", api_workers=2)
    eventually(lambda: api.check() or api.output().count("cannot use Redis") >= 2)
    api.stop()
    entries = list(map(json.loads, api.output().splitlines()))
    assert len({entry["pid"] for entry in entries}) == 3
    assert redis.password not in api.output()


def test_a_refusal_is_json_too(start, folder):
    entry = json.loads(start("serve", folder, log_format="json").failure())
    assert (entry["level"], "is not a folder" in entry["message"]) == ("error", True)
