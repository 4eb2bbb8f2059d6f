"""Requests that schemathesis makes up from the API's own schema: none may crash it, or get an undescribed answer."""

import os
import subprocess

from tests.support import eventually, program, variables_of
from w2v_stream import Item2Vec
from w2v_stream.runtime.local import EMBEDDED_API_VERSION
from w2v_stream.runtime.settings import KafkaSettings

EXAMPLES = os.environ.get("TEST_SCHEMA_EXAMPLES", "10")
WRITE_KEY = "a-key-of-sixteen-or-more"


def test_made_up_requests_get_described_answers(start, tmp_path, embedded):
    ids = ["0", "1", "00", "a", "A"]  # which it is likely to make up
    items = [{"item_id": item, "0": n, "a": item} for n, item in enumerate(ids)]
    Item2Vec().update_items(items).learn([ids]).save(tmp_path / "model")
    kafka = variables_of(KafkaSettings(servers=embedded, topics="made-up", api_version=EMBEDDED_API_VERSION))
    service = start("serve", tmp_path / "model", api_write_key=WRITE_KEY, **kafka)
    eventually(lambda: service.get("/readyz").is_success)
    command = [program("schemathesis"), "run", f"http://127.0.0.1:{service.port}/docs/openapi.json"]
    command += ["--seed=1", f"--max-examples={EXAMPLES}", "--phases=examples,coverage,fuzzing", "--no-color"]
    command += ["--suppress-health-check=all", "--request-timeout=180", f"--header=Authorization: Bearer {WRITE_KEY}"]
    # The schema cannot tell which attributes exist, or what the limits are set to.
    command += ["--checks=all", "--exclude-checks=positive_data_acceptance"]
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | {"no_proxy": "*"}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr + service.output()
    assert "Traceback" not in service.output()
