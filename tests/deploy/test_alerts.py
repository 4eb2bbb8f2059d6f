"""The alert rules, their cases and their runbooks."""

import re
import subprocess

import pytest
import yaml

from tests.deploy.monitoring import ROOT, SERVICES, rules_of, selectors_in
from tests.support import program

pytestmark = pytest.mark.parametrize("service", SERVICES)


@pytest.mark.parametrize("command", ["check rules --lint-fatal alerts.yml", "test rules alerts.test.yml"])
def test_promtool_passes(service, command):
    folder = ROOT / "services" / service
    result = subprocess.run([program("promtool"), *command.split()], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_alert_has_a_firing_and_a_quiet_case(service):
    tests = yaml.safe_load((ROOT / "services" / service / "alerts.test.yml").read_text())["tests"]
    cases = {(case["alertname"], bool(case["exp_alerts"])) for test in tests for case in test["alert_rule_test"]}
    assert cases == {(rule["alert"], fires) for rule in rules_of(service) for fires in (True, False)}


def test_each_alert_names_its_own_runbook_entry(service):
    runbook, rules = f"services/{service}/runbook.md", rules_of(service)
    entries = re.findall(r"^## (\w+)\n\n[^#\n]", (ROOT / runbook).read_text(), re.MULTILINE)
    assert entries == [rule["alert"] for rule in rules]
    assert [rule["annotations"]["runbook"] for rule in rules] == [f"{runbook}#{entry.lower()}" for entry in entries]


def test_every_selector_names_its_job(service):
    for rule in rules_of(service):
        jobs = {labels[:-1].split(",")[0] for _, labels in selectors_in(rule["expr"])}
        assert jobs
        assert jobs <= {'{job="w2v-learner"', '{job="w2v-api"'}, rule["alert"]


def test_the_manual_lists_each_alert(service):
    listed = re.findall(r"^\| `(\w+)` \| (\w+) \|", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE)
    assert {(rule["alert"], rule["labels"]["severity"]) for rule in rules_of(service)} <= set(listed)
