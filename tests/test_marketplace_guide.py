"""docs/marketplace.md, run as it is written but for the ports."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import PATIENCE_SECONDS, eventually
from w2v_stream.runtime.local import EMBEDDED_API_VERSION, embedded_broker

GUIDE = Path(__file__).parent.parent / "docs" / "marketplace.md"


@pytest.fixture
def broker():
    """One of its own, since the guide names its topics."""
    with embedded_broker() as address:
        yield address


def test_the_guide_runs(broker, start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("W2V_KAFKA_API_VERSION", EMBEDDED_API_VERSION)
    monkeypatch.setenv("no_proxy", "*")
    text, services, printed = GUIDE.read_text().replace("127.0.0.1:9092", broker), {}, []
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        script, *service = re.split(r"^w2v-stream ((?:serve|learn) .*)", code, flags=re.MULTILINE)
        if "127.0.0.1:8000" in script:
            eventually(lambda: services["serve"].get("/readyz").is_success)
            script = script.replace("127.0.0.1:8000", f"127.0.0.1:{services['serve'].port}")
        shell = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
        printed.append(subprocess.check_output([*shell, script], text=True, timeout=PATIENCE_SECONDS))
        for command in map(shlex.split, service[:1]):
            services[command[0]] = start(*command, kafka_api_version=EMBEDDED_API_VERSION)

    _, roles, _, carousel, cold, table, _, answers, _ = printed
    assert "conversion" in roles
    assert carousel.count(" in Paris") == cold.count("'market': 'Paris'") == 12
    similar, features = map(json.loads, answers.replace('}{"items"', '}\n{"items"').splitlines())
    assert len(similar["items"]) == 12
    assert all(item["attributes"]["price"] <= 300 and item["id"] != "L1" for item in similar["items"])
    first = features["items"][0]
    assert first["booked"] is None
    shown = [f"{first[name]:.3f}" for name in ("clicked", "long_clicked", "last_long_click", "user_type")]
    assert table.splitlines()[1].split() == ["L2", *shown]
    services["learn"].reach("catalogue_records_total", 20_000, kind="user")
