"""The alert rules, the dashboard's panels, and a Prometheus to ask."""

import json
import re
from pathlib import Path

import httpx
import yaml

from tests.ports import free_port
from tests.support import eventually, program
from w2v_stream.runtime.local import Child

ROOT = Path(__file__).parents[2]
SERVICES = ["learner", "api"]
DASHBOARD = json.loads((ROOT / "deploy/grafana/w2v-stream.json").read_text())


def rules_of(service):
    (group,) = yaml.safe_load((ROOT / "services" / service / "alerts.yml").read_text())["groups"]
    return group["rules"]


def selectors_in(query):
    """Each metric that a query names, with its labels."""
    return re.findall(r"(?<![\w'|])((?:w2v_|process_)\w+|up\b)(\{[^}]*\})?", query)


class Prometheus(Child):
    def __init__(self, config, folder):
        self._address = f"127.0.0.1:{free_port()}"
        flags = {"config.file": config, "storage.tsdb.path": folder / "tsdb", "web.listen-address": self._address}
        command = [program("prometheus"), *(f"--{name}={value}" for name, value in flags.items())]
        super().__init__("Prometheus", command, folder / "prometheus.log", {})

    def ask(self, route, **query):
        eventually(lambda: self.check() or "ready to receive web requests" in self.output())
        answer = httpx.get(f"http://{self._address}/api/v1/{route}", params=query, trust_env=False, timeout=60)
        assert answer.is_success, answer.text
        return answer.json()["data"]

    def values(self, query):
        return [float(series["value"][1]) for series in self.ask("query", query=query)["result"]]
