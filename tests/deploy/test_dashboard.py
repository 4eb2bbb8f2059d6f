"""The dashboard and the alert rules, against a real Prometheus that scrapes the demo."""

import math
import re
from itertools import product
from types import SimpleNamespace

import httpx
import pytest
import yaml

from tests.deploy.monitoring import DASHBOARD, SERVICES, Prometheus, rules_of, selectors_in
from tests.ports import free_port
from tests.support import eventually, send
from w2v_stream.runtime.local import EMBEDDED_API_VERSION, service
from w2v_stream.runtime.settings import KafkaSettings

QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    """The demo, with a little of what it does not bring about itself: rejects and ignored events."""
    folder, api = tmp_path_factory.mktemp("scraped"), f"127.0.0.1:{free_port()}"
    with service(["demo", "--port", api.split(":")[1]], folder / "demo.log", {}) as demo:
        learner = eventually(lambda: demo.check() or re.search(r"http://(\S+)/metrics", demo.output()))[1]
        broker = re.search(r"embedded, ([\d.:]+)", demo.output())[1]
        kafka = KafkaSettings(servers=broker, api_version=EMBEDDED_API_VERSION)
        send(kafka, [b"not JSON", {"session_id": "s", "item_id": "L1", "event": "impression"}])

        targets = {"w2v-learner": learner, "w2v-api": api}
        jobs = [{"job_name": job, "static_configs": [{"targets": [target]}]} for job, target in targets.items()]
        (folder / "config.yml").write_text(yaml.dump({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}))
        with Prometheus(folder / "config.yml", folder) as prometheus:
            eventually(lambda: prometheus.values("up") == [1, 1])
            yield SimpleNamespace(prometheus=prometheus, api=f"http://{api}")


def test_every_query_of_every_panel_finds_data(scraped):
    waiting = [query.replace("$stack", "w2v").replace("$__rate_interval", "1m") for query in QUERIES]

    def all_found():
        httpx.post(f"{scraped.api}/v1/recommend", json={"session": ["L1"]}, trust_env=False, timeout=60)
        waiting[:] = [query for query in waiting if not any(map(math.isfinite, scraped.prometheus.values(query)))]
        return not waiting

    try:
        eventually(all_found)
    finally:
        assert waiting == []


def test_the_stack_is_found_by_its_jobs(scraped):
    _, stack = DASHBOARD["templating"]["list"]
    selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", stack["query"]).groups()
    jobs = scraped.prometheus.ask(f"label/{label}/values", **{"match[]": selector})
    assert [re.search(stack["regex"].strip("/"), job)[1] for job in jobs] == ["w2v", "w2v"]


@pytest.mark.parametrize("service", SERVICES)
def test_every_series_that_an_alert_names_exists(scraped, service):
    httpx.post(f"{scraped.api}/v1/recommend", json={"session": ["L1"]}, trust_env=False, timeout=60)
    for name, labels in {selector for rule in rules_of(service) for selector in selectors_in(rule["expr"])}:
        selector = name + labels.replace('"5.."', '"2.."')  # the demo has no failures to show
        try:
            eventually(lambda selector=selector: scraped.prometheus.values(selector))
        except AssertionError:
            pytest.fail(f"there is no {selector}")


def test_panels_lie_side_by_side_in_their_rows():
    panels = DASHBOARD["panels"]
    rows = [panel["title"] for panel in panels if panel["type"] == "row"]
    assert rows == ["Traffic", "Learning", "Quality", "Serving", "Saturation"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    boxes = [panel["gridPos"] for panel in panels]
    cells = [cell for b in boxes for cell in product(range(b["x"], b["x"] + b["w"]), range(b["y"], b["y"] + b["h"]))]
    assert sorted(cells) == list(product(range(24), range(len(cells) // 24)))
    assert all("$stack-" in labels for query in QUERIES for _, labels in selectors_in(query))
